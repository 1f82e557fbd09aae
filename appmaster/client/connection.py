"""Calls to an application's master, which may be starting, restarting, hung or gone."""

import math
import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, TypeVar

import grpc
from grpc import StatusCode

from appmaster.api.codes import error_of
from appmaster.client.observer import Observer
from appmaster.engines.engine import AppHandle, AppLocation
from appmaster.errors import (
    NOTHING_CHANGED,
    AppmasterError,
    OutcomeUnknownError,
    RefusedError,
    UnavailableError,
    VersionError,
    WaitTimeoutError,
)
from appmaster.link.address import Address
from appmaster.link.channels import open_channel
from appmaster.v1 import appmaster_pb2 as pb

TIMEOUT = 30.0  # for a master that does not answer, where the caller gave no timeout
QUIET = 3.0  # seconds of silence before the user is told
_SERVICE = pb.DESCRIPTOR.services_by_name["AppMaster"]
_CUT_OFF = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED)
_CHANGES = ("Scale", "Remove", "Restart", "Update", "SetLogLevel", "SetProperty", "Announce")
_PING = pb.StatusRequest(brief=True)

T = TypeVar("T")


class EndedError(RefusedError):
    """Nothing of the application runs any more."""

    def __init__(self, app: AppHandle, where: AppLocation) -> None:
        resume = "" if where.state == "succeeded" else ", and `resume` continues it"
        super().__init__(f"{app.name} is not running; `appmaster status {app.id}` says why{resume}")
        self.where = where


class SilenceError(UnavailableError):
    """The master did not answer, or stopped answering."""


class HungError(SilenceError):
    """The master exists but does not answer, as opposed to one that is being restarted."""


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._end = time.monotonic() + self._seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    @property
    def for_grpc(self) -> float | None:
        """The time left, in a form safe for gRPC, which treats a huge timeout as already expired."""
        return None if self.left > 1e9 else self.left

    def missed(self, awaited: str) -> WaitTimeoutError:
        return WaitTimeoutError(f"timed out after {self._seconds:g} s waiting for {awaited}")


def pause(waited: float) -> float:
    """The polling interval, which grows with the time already waited."""
    return min(max(waited / 20, 0.005), 0.5)


class Connection:
    """Safe to share between threads."""

    def __init__(self, app: AppHandle, observer: Observer, check_every: float = QUIET) -> None:
        self._app = app
        self._observer = observer
        self._check_every = check_every
        self._lock = threading.Lock()
        self._link: _Link | None = None
        self._complained = False
        self._awaited = ""  # what the engine last said of a master with no address

    def call(self, method: str, request: Any, timeout: float = TIMEOUT) -> Any:
        """Repeat the request until a master answers it, for `timeout` seconds. It must be safe to repeat."""
        deadline = Deadline(timeout)
        limit = QUIET
        refuser = None
        unanswered = False  # a try may have reached a master

        def attempt() -> Any:
            nonlocal limit, refuser, unanswered
            link = self._open()
            try:
                return link.stub(method)(request, timeout=min(limit, max(deadline.left, 1.0)))
            except (grpc.RpcError, ValueError) as error:
                code, details = _outcome(error)
            if code == StatusCode.DEADLINE_EXCEEDED:
                limit = min(2 * limit, TIMEOUT)  # the master may only be slow
            # UNAVAILABLE also comes from a live master that cannot save; that one answers reads.
            if code == StatusCode.UNAVAILABLE and not method.startswith("Get") and link.answers():
                if refuser is link:
                    raise UnavailableError(details)
                refuser = link  # retry once: the error may be from the previous master
                unanswered |= not details.startswith(NOTHING_CHANGED)
                raise self._silence(details)
            unanswered |= code in _CUT_OFF and not details.startswith("failed to connect")
            raise self._failure(link, code, details)

        try:
            try:
                answer = attempt()
            except SilenceError:
                if not deadline.left:
                    raise
                answer = self._retry(attempt, deadline)
        except UnavailableError as error:
            if unanswered and method in _CHANGES and not isinstance(error, OutcomeUnknownError):
                why = str(error).removeprefix(NOTHING_CHANGED)
                raise OutcomeUnknownError(
                    f"the outcome is unknown: the change was sent, and {why}. See `status` before a retry."
                ) from None
            raise
        self._complained = False
        return answer

    def reach(self, timeout: float = TIMEOUT) -> pb.Status:
        status: pb.Status = self.call("GetStatus", _PING, timeout)
        return status

    def call_once(self, method: str, request: Any, deadline: Deadline) -> Any:
        """For a request that takes long, or must not be repeated. Raises `SilenceError` if it is cut off."""
        (answer,) = self._guarded(method, request, deadline, lambda call: [call.result()])
        return answer

    def stream(self, method: str, request: Any, deadline: Deadline) -> Generator[Any, None, None]:
        """The messages of one call. Raises `SilenceError` if it is cut off, or at the deadline."""
        return self._guarded(method, request, deadline, iter)

    def close(self) -> None:
        """Cancel the calls that are under way."""
        with self._lock:
            if self._link:
                self._link.close()
                self._link = None

    def queued(self) -> str | None:
        """What the application waits for, if it has never had a master."""
        with suppress(SilenceError, EndedError):
            if not self._link:
                where = self._locate()
                if where.address is None:
                    return where.reason if where.queued else None
                self._open(where)
        return None

    def _guarded(
        self, method: str, request: Any, deadline: Deadline, answers: Callable[[Any], Any]
    ) -> Generator[Any, None, None]:
        def guard() -> None:
            # A hung master looks like one with no news, until it is asked. A long call asks less often.
            began, least = time.monotonic(), self._check_every
            while not done.wait(min(max((time.monotonic() - began) / 2, least), 5 * least)):
                if not link.answers(2 * QUIET):
                    call.cancel()
                    return

        link = self._open()
        done = threading.Event()
        try:
            invoke = link.stub(method)
            call = getattr(invoke, "future", invoke)(request, timeout=deadline.for_grpc)
        except (grpc.RpcError, ValueError) as error:
            raise self._failure(link, *_outcome(error)) from None
        threading.Thread(target=guard, name="appmaster-guard", daemon=True).start()
        try:
            yield from answers(call)
        except (grpc.RpcError, grpc.FutureCancelledError) as error:
            raise self._failure(link, *_outcome(error)) from None
        finally:
            done.set()
            call.cancel()

    def _open(self, where: AppLocation | None = None) -> "_Link":
        with self._lock:
            link = self._link
            if link and not link.doubted:
                return link
            where = where or self._locate()
            if where.address is None:
                self._awaited = where.reason or "it has not started yet"
                raise self._silence(self._awaited)
            # A new channel dials at once, where a broken one would back off for a second. One that is
            # only slow stays, as other threads may have calls on it.
            if not link or link.broken or link.address != where.address:
                if link:
                    link.close()
                link = self._link = _Link(where.address)
            link.doubted = False
            return link

    def _locate(self) -> AppLocation:
        try:
            where = self._app.locate()
        except UnavailableError as error:
            raise self._silence(str(error)) from None
        if not where.alive:
            raise EndedError(self._app, where)
        return where

    def _failure(self, link: "_Link", code: StatusCode, details: str) -> AppmasterError:
        if code == StatusCode.UNIMPLEMENTED and details.startswith("Method not found"):
            return VersionError(
                f"the master of {self._app.name} is too old for this; `stop` and `resume` renew it"
            )
        if code not in _CUT_OFF:
            return error_of(code, details)
        link.doubted = True
        link.broken |= code == StatusCode.UNAVAILABLE
        if link.broken:
            return self._silence(f"{link.address.target} cannot be reached")
        return self._silence("it is hung or overloaded", HungError)

    def _silence(self, why: str, kind: type[SilenceError] = SilenceError) -> SilenceError:
        return kind(f"the master of {self._app.name} does not answer: {why}")

    def _retry(self, attempt: Callable[[], T], deadline: Deadline) -> T:
        import tenacity  # slow to import, and most calls succeed at once

        def complain(state: tenacity.RetryCallState) -> None:
            if state.outcome and not self._complained and time.monotonic() - began >= QUIET:
                self._complained = True
                if self._awaited and not self._link:  # normal while a master starts
                    self._observer.progress(self._awaited, 0, 0)
                else:
                    self._observer.notice(f"{state.outcome.exception()}; still trying")

        began = time.monotonic()
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(SilenceError),
            stop=lambda _: not deadline.left,
            wait=lambda _: pause(time.monotonic() - began),
            before_sleep=complain,
            reraise=True,
        )(attempt)


class _Link:
    """One channel to one address."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.doubted = False  # locate the master again before the next call
        self.broken = False
        self._channel = open_channel(address)
        self.close = weakref.finalize(self, self._channel.close)  # gRPC never closes one by itself
        self.close.atexit = False

    def stub(self, name: str) -> Any:
        method = _SERVICE.methods_by_name[name]
        request, response = (getattr(pb, message.name) for message in (method.input_type, method.output_type))
        sides = ("stream" if many else "unary" for many in (method.client_streaming, method.server_streaming))
        make = getattr(self._channel, "_".join(sides))
        return make(f"/{_SERVICE.full_name}/{name}", request.SerializeToString, response.FromString)

    def answers(self, timeout: float = QUIET) -> bool:
        try:
            self.stub("GetStatus")(_PING, timeout=timeout)
        except (grpc.RpcError, ValueError):
            return False
        return True


def _outcome(error: Exception) -> tuple[StatusCode, str]:
    """A call on a channel that another thread has closed raises ValueError."""
    if isinstance(error, grpc.RpcError):
        return error.code(), error.details() or error.code().name
    return StatusCode.CANCELLED, ""
