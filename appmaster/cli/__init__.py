"""The command line. It parses and prints; `appmaster.client` does the work."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


def main() -> NoReturn:
    gc.set_threshold(100_000)  # more objects than a short command makes: it never pauses to collect
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is restored
    # Fill closed standard descriptors with /dev/null, so that no socket or lock gets their numbers.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    try:
        with _head_start():
            from appmaster.cli.group import run  # here, so that an early Ctrl-C shows no traceback either

            status = run()
    except KeyboardInterrupt:
        status = 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    # A thread may be stuck on a stalled pipe or in gRPC, and tearing the interpreter down gains nothing.
    os._exit(status)


@contextmanager
def _head_start() -> Iterator[None]:
    """Have a master and an agent load while this command does, if it looks as if it will start them here."""
    from appmaster.engines import registry

    clusters = tuple(set(registry.NAMES) - {registry.DEFAULT})
    words = [os.environ.get(registry.VARIABLE, ""), *sys.argv[2:]]
    if sys.argv[1:2] not in (["run"], ["start"]) or any(word.endswith(clusters) for word in words):
        yield
        return
    from appmaster.engines import forker

    with suppress(OSError):  # the submission tries again, and says what is wrong
        forker.start_early()
    try:
        yield
    finally:
        forker.discard_unused()
