from contextlib import suppress

import psutil


def command_lines(processes):
    """By pid. A process that has ended since it was listed is left out."""
    found = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found[process.pid] = " ".join(process.cmdline())
    return found
