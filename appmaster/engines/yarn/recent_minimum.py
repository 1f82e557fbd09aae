"""Ignores a short rise in what the scheduler says an application may hold.

YARN hands out a container before it charges the queue, and frees an ended one before it reports the end.
In between, that container counts both as ours and as free. An instance admitted on that figure would take
the room that is kept for another runnable, and keep it.
"""

import time
from collections import deque

from appmaster.spec.resources import Resources

WINDOW_SECONDS = 3.0


class RecentMinimum:
    def __init__(self) -> None:
        self._readings: deque[tuple[float, Resources]] = deque()

    def update(self, reading: Resources) -> Resources:
        """The least of each resource within the window. A fall counts at once, a rise when it has lasted."""
        now, readings = time.monotonic(), self._readings
        readings.append((now, reading))
        # One reading from before the window stays, so that a single one after a pause proves no rise.
        while len(readings) > 1 and readings[1][0] <= now - WINDOW_SECONDS:
            readings.popleft()
        return {name: min(earlier.get(name, 0) for _, earlier in readings) for name in reading}
