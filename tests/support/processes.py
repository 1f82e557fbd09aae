from contextlib import suppress
from pathlib import Path

import psutil


def command_lines(processes):
    """By pid. A process that has ended since it was listed is left out."""
    found = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found[process.pid] = " ".join(process.cmdline())
    return found


def known_as(pid, processes):
    """Those that have this pid in their own PID namespace."""
    for process in processes:
        with suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            if int(status.partition("NSpid:")[2].partition("\n")[0].split()[-1]) == pid:
                yield process
