"""The master's event loop: the core handles an event, the changes are saved, and then the effects run."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from appmaster.core import summary
from appmaster.core.effects import (
    Acknowledge,
    Effect,
    Forgotten,
    Launch,
    Notice,
    RunnableForgotten,
    Transition,
    WakeAt,
)
from appmaster.core.events import CoreEvent, Request, StopRequested, TimerFired
from appmaster.core.machine import Core
from appmaster.core.requests import is_applied
from appmaster.core.types import InstanceState, Seconds
from appmaster.engines.pool import PoolEffect
from appmaster.errors import NOTHING_CHANGED, AppmasterError, OutcomeUnknownError, UnavailableError
from appmaster.master.notifier import Notifier
from appmaster.store import Records, Store, requests
from appmaster.store.history import History
from appmaster.store.properties import Properties

log = logging.getLogger(__name__)
TURN: Seconds = 0.02  # a long queue yields to RPCs and heartbeats this often
Step = Effect | Callable[[], None] | asyncio.Future[None]
"""What waits for a save: an effect, a call to make in order with the effects, or a caller's answer."""


class LoopObserver(Protocol):
    def frame(self, queued: Seconds, took: Seconds) -> None: ...

    def notice(self, notice: Notice) -> None: ...


class PoolAdapter(Protocol):
    """The pool answers before the save, so a release and the next launch share one commit."""

    def handle(self, input: PoolEffect) -> None: ...

    def flush(self) -> None: ...


class Loop:
    def __init__(self, core: Core, store: Store, records: Records) -> None:
        self.app = core.app
        self.history = History(records)
        self.properties = Properties(records)
        self.saved = Notifier()
        self.saved_history = self.history.last  # readers stop here: a crash would renumber what follows
        self.store_problem = ""
        self.confirmed = 0.0  # the last `time.monotonic()` at which the store knew of no later master
        self.observer: LoopObserver | None = None

        self._core, self._store = core, store
        # Time never goes back, and does not jump with the clock while this master lives.
        self._origin = max(time.time(), self.app.now) - time.monotonic()
        self._queue: deque[tuple[CoreEvent, Step | None, Seconds]] = deque()
        self._queued, self._unsaved = asyncio.Event(), asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._changes: dict[str, bytes | None] = {}
        self._saving: list[Step] = []  # steps that wait for the commit in progress
        self._held: list[Step] = []  # steps that wait for the next commit
        self._other_changes: dict[
            str, bytes | None
        ] = {}  # changes that are not the core's, for the next commit
        self._request_keys = requests.new_keys(records)
        self._saved_requests: dict[asyncio.Future[None], str] = {}  # store keys of requests not yet applied
        self._last_outage: UnavailableError | None = None
        for key, request in requests.pending(records).items():
            self._apply(key, request).add_done_callback(lambda answer: answer.exception())

    @property
    def now(self) -> Seconds:
        return self._origin + time.monotonic()

    @property
    def depth(self) -> int:
        return len(self._queue)

    def post(self, event: CoreEvent, first: Step | None = None) -> None:
        """Queue an event. The step `first` runs just before the event's own effects."""
        self._queue.append((event, first, time.monotonic()))
        self._queued.set()

    async def submit(self, request: Request) -> None:
        """Returns once the request is saved. If it is refused, it is never applied."""
        if isinstance(request, StopRequested):  # a stop must work while the store is down
            answer = asyncio.get_running_loop().create_future()
            self.post(request, answer)
            await answer
        elif not (self.store_problem and is_applied(self.app, request)):
            self.check_store()
            # Shielded: if its caller hangs up, a saved request must not be left to the next master.
            await asyncio.shield(self._save_and_apply(request))

    async def _save_and_apply(self, request: Request) -> None:
        key = next(self._request_keys)
        self._other_changes[key] = requests.encode(request)
        try:
            await self.sync()
        except UnavailableError:
            if isinstance(self._last_outage, OutcomeUnknownError):
                raise OutcomeUnknownError(
                    f"the outcome is unknown, since saving it was not confirmed: {self.store_problem}. "
                    "It applies only if the master is replaced before that is mended; see `status` then."
                ) from None
            raise self._refusal() from None
        with suppress(OutcomeUnknownError):  # its effects wait, but the request itself is saved
            await self._apply(key, request)

    def _apply(self, key: str, request: Request) -> asyncio.Future[None]:
        answer = asyncio.get_running_loop().create_future()
        self._saved_requests[answer] = key
        self.post(request, answer)
        return answer

    def save(self, key: str, value: bytes | None) -> None:
        """Write a record that the core does not own, with the next commit."""
        self._other_changes[key] = value
        self._unsaved.set()

    def note(self, transition: Transition) -> None:
        """Add an event that is no decision, and so does not come from the core."""
        self.history.add(transition, time.time())
        self._unsaved.set()

    async def sync(self) -> None:
        """Returns once all that has happened so far is saved."""
        self.check_store()
        answer = asyncio.get_running_loop().create_future()
        self._held.append(answer)
        self._unsaved.set()
        await answer

    async def wait_until_saved(self) -> None:
        """As `sync`, but it also waits for the queued events, and outlasts an outage."""
        while self._queue:
            await asyncio.sleep(0)
        saved = asyncio.Event()
        self.after_save(saved.set)
        await saved.wait()

    def after_save(self, call: Callable[[], None]) -> None:
        self._held.append(call)
        self._unsaved.set()

    def confirm(self) -> None:
        """Prove leadership by forcing a commit, which fails if this master has been replaced."""
        self.app.unsaved["app"] = self.app.record
        self._unsaved.set()

    def if_still_master(self, call: Callable[[], None]) -> None:
        self._held.append(call)
        self.confirm()

    def check_store(self) -> None:
        if self.store_problem:
            raise self._refusal()

    def _refusal(self) -> UnavailableError:
        return UnavailableError(f"{NOTHING_CHANGED}the state cannot be saved: {self.store_problem}")

    async def run(self, pool: PoolAdapter, perform: Callable[[Effect], None]) -> None:
        """Ends only by raising: `FencedError`, or a bug."""
        self._pool, self._perform = pool, perform
        await asyncio.gather(self._handle_events(), self._save())

    async def _handle_events(self) -> None:
        while True:
            await self._queued.wait()
            until = time.monotonic() + TURN
            while self._queue and time.monotonic() < until:
                self._handle_event(*self._queue.popleft())
                if not self._queue:
                    self._pool.flush()
            if not self._queue:
                self._queued.clear()
            self._unsaved.set()
            if self.store_problem:
                self._handle_steps_in_outage()
            await asyncio.sleep(0)

    def _handle_event(self, event: CoreEvent, first: Step | None, posted: Seconds) -> None:
        began = time.monotonic()
        if isinstance(first, asyncio.Future) and (key := self._saved_requests.pop(first, None)):
            # Deleted in the commit that applies the request, so it applies once.
            self._other_changes[key] = None
        trigger = summary.trigger_of(self.app, event)
        try:
            effects = self._core.handle(event, self._origin + began)
        except AppmasterError as refusal:
            if not isinstance(first, asyncio.Future):
                raise
            log.info("%s is refused: %s", trigger, refusal)
            if not first.done():
                first.set_exception(refusal)
            return
        if isinstance(event, Request):
            log.info("%s is applied", trigger)
        if first:
            self._held.append(first)
        for effect in effects:
            if isinstance(effect, Notice):
                self._record_notice(effect, trigger)
            elif isinstance(effect, WakeAt):
                self._wake_at(effect.at)
            elif isinstance(effect, PoolEffect):
                self._pool.handle(effect)
            else:
                self._held.append(effect)
        if self.observer:
            self.observer.frame(began - posted, time.monotonic() - began)

    def _record_notice(self, notice: Notice, trigger: str) -> None:
        if isinstance(notice, Transition):
            self.history.add(notice, time.time(), trigger)
            if not notice.instance:
                log.info("%s, after %s: %s", notice.after, trigger, notice.reason or "every service is up")
            elif self.properties.progress and notice.after is InstanceState.STARTING:
                self.properties.restart_progress(notice.instance)
        elif isinstance(notice, Forgotten) and notice.has_result:
            self.properties.restart_progress(notice.instance)
        elif isinstance(notice, Forgotten):
            self.properties.forget(notice.instance)
        elif isinstance(notice, RunnableForgotten):
            self.properties.forget_runnable(notice.runnable)
        elif self.observer:
            self.observer.notice(notice)

    def _wake_at(self, at: Seconds) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(at - self.now, self.post, TimerFired())

    async def _save(self) -> None:
        while True:
            await self._unsaved.wait()
            try:
                await self._commit()
            except UnavailableError:
                import tenacity  # slow to import, and most masters never need it

                await tenacity.AsyncRetrying(
                    retry=tenacity.retry_if_exception_type(UnavailableError),
                    wait=tenacity.wait_exponential(0.1, max=1),
                )(self._commit)
            steps, self._saving = self._saving, []
            self._run_steps(steps)

    async def _commit(self) -> None:
        self._unsaved.clear()
        self._saving += self._held
        self._held = []
        self._changes |= (
            self._core.take_changes() | self.history.take_changes() | self.properties.take_changes()
        )
        self._changes, self._other_changes = self._changes | self._other_changes, {}
        history, began = self.history.last, time.monotonic()
        try:
            if self._changes:
                await asyncio.to_thread(self._store.commit, self._changes)
                self.confirmed = began
        except UnavailableError as outage:
            if not self.store_problem:
                log.warning("the state cannot be saved: %s", outage)
            self.store_problem, self._last_outage = str(outage), outage
            # Unsaved requests are refused now, so delete them, or a later commit would save them.
            unsaved = (key for key in self._changes | self._other_changes if key.startswith(requests.PREFIX))
            self._other_changes |= dict.fromkeys(unsaved)
            self.confirm()  # the next try must write something, to show whether the outage is over
            self._handle_steps_in_outage()
            raise
        if self.store_problem:
            log.info("the state is saved again")
        self._changes, self.store_problem, self.saved_history = {}, "", history

    def _handle_steps_in_outage(self) -> None:
        """While the store is down, waiting callers get an error, and only a stop is carried out.

        That is safe without a save, as long as no attempt is launched and no exit is acknowledged.
        """
        steps = self._saving + self._held
        if self.app.is_ending:
            self._saving, self._held = [], []
            self._run_steps([step for step in steps if not isinstance(step, Launch | Acknowledge)])
            return
        for step in steps:
            if isinstance(step, asyncio.Future) and not step.done():
                step.set_exception(
                    OutcomeUnknownError(
                        f"the outcome is unknown, since the change cannot be saved yet: {self.store_problem}"
                    )
                )
        self.saved.fire()

    def _run_steps(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Effect):
                self._perform(step)
            elif not isinstance(step, asyncio.Future):
                step()
            elif not step.done():
                step.set_result(None)
        self.saved.fire()
