"""Reading a large application on the control loop without holding that up."""

import asyncio
import time
from collections.abc import AsyncIterator, Generator, Iterable
from itertools import count
from typing import TypeVar

TURN = 0.003  # seconds
# A loop that never rests starves the thread that commits: it takes the GIL back each time before that wakes.
REST = 0.0005
STEPS_AT_ONCE, STEPS_A_TURN = 3000, 150
T = TypeVar("T")
Steps = Generator[None, None, T]
"""A reading that yields after each instance or container, where it may be paused, and returns its result."""


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """The items as they are now. Events are handled between them, so one may be gone by its turn."""
    until = time.monotonic() + TURN
    for item in list(items):
        yield item
        if time.monotonic() > until:
            await asyncio.sleep(REST)
            until = time.monotonic() + TURN


async def read_in_turns(steps: Steps[T], *, is_long: bool = False) -> T:
    """A short reading is never paused, so all its parts are of one moment."""
    for taken in count():
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            break
        if (is_long or taken >= STEPS_AT_ONCE) and not taken % STEPS_A_TURN:
            await asyncio.sleep(REST)
    return result


def read_at_once(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
