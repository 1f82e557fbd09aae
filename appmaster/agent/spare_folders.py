"""Empty folders that one index of a job leaves to the next. Renaming one costs a third of making it anew."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from itertools import count

_KEPT = 0.5  # seconds


class SpareFolders:
    def __init__(self, agent: str) -> None:
        self._names = (f".spare-{agent}-{number}" for number in count())
        self._by_parent: defaultdict[str, list[str]] = defaultdict(list)
        self._as_made: dict[str, tuple[int, int]] = {}  # by parent: the mode and group of a new folder there

    def make(self, folder: str) -> None:
        """If it is there and empty, it may be replaced, so no process must be using it."""
        parent = folder.rpartition("/")[0]
        if spares := self._by_parent.get(parent):
            with suppress(OSError):
                os.rename(spares[-1], folder)
                spares.pop()
                return
        try:
            os.makedirs(folder)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise
        else:
            if parent not in self._as_made:
                self._as_made[parent] = _mode_and_group(folder)

    def remove_if_empty(self, folder: str) -> bool:
        parent = folder.rpartition("/")[0]
        with suppress(OSError):
            if _mode_and_group(folder) != self._as_made.get(parent):
                os.rmdir(folder)
                return True
            with os.scandir(folder) as entries:
                if any(entries):
                    return False
            os.rename(folder, spare := f"{parent}/{next(self._names)}")
            if not self._by_parent:
                asyncio.get_running_loop().call_later(_KEPT, self.clear)
            self._by_parent[parent].append(spare)
            return True
        return False

    def clear(self) -> None:
        for spares in self._by_parent.values():
            for spare in spares:
                with suppress(OSError):
                    os.rmdir(spare)
        self._by_parent.clear()


def _mode_and_group(folder: str) -> tuple[int, int]:
    status = os.lstat(folder)
    return status.st_mode, status.st_gid
