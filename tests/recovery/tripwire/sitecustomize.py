"""Loaded into every master of a test, to kill it just before or after a chosen commit. See `Wires`."""

import os
import re
import signal
import sys
import time
from pathlib import Path


def install(folder):
    from appmaster.store.sqlite import SqliteStore

    def trip(moment, changes):
        lines = [key.encode() + b" " + (value or b"deleted") for key, value in changes.items()]
        for wire in folder.glob(f"{moment}-*"):
            if any(re.match(wire.read_bytes(), line, re.DOTALL) for line in lines):
                wire.unlink()
                os.kill(os.getpid(), signal.SIGKILL)

    def wired_commit(store, changes, commit=SqliteStore.commit):
        trip("before", changes)
        commit(store, changes)
        trip("after", changes)

    SqliteStore.commit = wired_commit
    while (folder / "hold").exists():
        time.sleep(0.01)


if {"appmaster.master", "appmaster.bootstrap.forker"} & set(sys.orig_argv):
    from appmaster.bootstrap import master

    def run_master(*arguments, run=master.run):
        install(Path(os.environ["TRIPWIRES"]))
        run(*arguments)

    master.run = run_master
