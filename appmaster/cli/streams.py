"""Standard output and error. Nothing is buffered, so nothing is left to flush into a stalled pipe."""

import errno
import locale
import os
import select
from contextlib import AbstractContextManager, nullcontext, suppress

from appmaster.client.layout import Page, Span, to_text

STDOUT, STDERR = 1, 2
# Seconds. Python handles signals in the main thread, which is not woken if another thread receives one.
LONGEST_SLEEP = 0.5


class ReaderGoneError(Exception):
    """The pipe was closed, or the terminal hung up."""


def is_terminal(descriptor: int) -> bool:
    return os.isatty(descriptor) and os.environ.get("TERM") != "dumb"


def has_color(descriptor: int) -> bool:
    return is_terminal(descriptor) and not os.environ.get("NO_COLOR")


def write(data: bytes | str, descriptor: int = STDOUT) -> None:
    rest = memoryview(
        data if isinstance(data, bytes) else data.encode(locale.getpreferredencoding(), "replace")
    )
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # another program has left the terminal or pipe non-blocking
            select.select([], [descriptor], [])
        except OSError as error:
            if error.errno in (errno.EPIPE, errno.EIO, errno.EBADF):
                raise ReaderGoneError from None
            raise


def show(page: Page) -> None:
    write(to_text(page, has_color(STDOUT)) + "\n")


def show_json(value: object, *, one_line: bool = False) -> None:
    from msgspec import json

    text = json.encode(value)
    write((text if one_line else json.format(text)) + b"\n")


def tell(page: Page) -> None:
    """Write to standard error, ignoring a closed stream."""
    with suppress(ReaderGoneError, OSError):
        write(to_text(page, has_color(STDERR)) + "\n", STDERR)


def complain(message: str) -> None:
    first, *rest = message.split("\n")
    lines: Page = [[line] for line in rest]
    tell([[Span("error: ", "bad"), first], *lines])


def until_interrupted(endless: bool) -> AbstractContextManager[None]:
    """Treat Ctrl-C as the normal end of endless output, not as a failure."""
    return suppress(KeyboardInterrupt) if endless else nullcontext()
