"""When an agent must end its processes, and when a master may replace them. No index runs twice in between.

An agent that hears no master reads the record in which masters publish their address. While that answers
and does not list the agent as given up, only the master is away, and the agent runs on for the `lease`.
Otherwise it ends after `node_timeout`. A master lists a silent agent, and waits that long after the write.

Times are those of the caller's monotonic clock. No two hosts' clocks are ever compared.
"""

from collections.abc import Callable, Collection
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from appmaster.core.events import ResumeRequested
from appmaster.core.types import Seconds

if TYPE_CHECKING:  # an agent needs none of the core's records
    from appmaster.core.app import App

CLOCK_MARGIN = 1.05  # for clocks that run at slightly different rates
MOST_GIVEN_UP = 5000  # at a time, so that the record fits in every store


def shortest(lease: Seconds, node_timeout: Seconds | None) -> Seconds:
    """The time that paces pings and checks. `node_timeout` is None where there is no record to read."""
    return min(lease, node_timeout or lease)


def ping_interval(timeout: Seconds) -> Seconds:
    return min(timeout / 10, 4.0)


def renewal(sent: Seconds, now: Seconds, confirmed: Seconds) -> Seconds:
    """A master's answer to a ping. `sent` and the result are by the agent's clock.

    It renews only up to its last proof of leadership: a new master may already be timing this agent out.
    """
    return sent - max(now - confirmed, 0.0)


class Lease:
    """An agent's right to run processes. Once it has run out, nothing renews it."""

    def __init__(self, lease: Seconds, node_timeout: Seconds | None, now: Seconds) -> None:
        self.timeout = shortest(lease, node_timeout)
        self._lease = lease
        self._renewed = self._extended = now
        self._has_met_a_master = False

    @property
    def ends(self) -> Seconds:
        return min(self._renewed + _early(self._lease), self._extended + _early(self.timeout))

    @property
    def why_it_ends(self) -> str:
        if self._has_met_a_master and self.ends < self._renewed + _early(self._lease):
            return f"it was given up, or reached neither the master nor the store, for {self.timeout:g} s"
        return f"no master answered for {self._lease if self._has_met_a_master else self.timeout:g} s"

    def is_stale(self, now: Seconds) -> bool:
        """Whether to read the record even though a master answers."""
        return now - self._renewed > self.timeout / 4

    def renew(self, until: Seconds, now: Seconds) -> None:
        """A master has answered a ping."""
        self._has_met_a_master = True
        if now < self.ends:
            self._renewed, self._extended = max(self._renewed, until), max(self._extended, until)

    def note_record(self, given_up: bool, read_began: Seconds, now: Seconds) -> None:
        """An agent that has never met a master runs nothing, and had better make way for one that can."""
        if now < self.ends and self._has_met_a_master and not given_up:
            self._extended = max(self._extended, read_began)


def _early(timeout: Seconds) -> Seconds:
    """An agent ends early, so that its processes are dead before their replacement, whatever the clocks."""
    return timeout - min(timeout / 5, 10.0)


class _Watched(Struct):
    heard: Seconds  # or when the watch began
    has_connected: bool = False  # to any master
    has_answered: bool = False  # this master
    host: str = ""
    lease: Seconds = 0.0
    inherited: bool = False
    listed: Seconds | None = None  # since then, the record is known to list it


class Verdicts(NamedTuple):
    silent: list[str]  # the agents that are given up from now on
    ended: list[str]  # those whose processes have ended, if this master is still the latest


class FailureDetector:
    """A master's view of which agents are silent, and of which have certainly ended their processes."""

    def __init__(self, app: "App", *, has_record: bool) -> None:
        self._app = app
        self._node_timeout = app.spec.node_timeout if has_record else None
        self.timeout = shortest(app.spec.lease, self._node_timeout)
        self._suspect_after = 2.75 * ping_interval(self.timeout)
        self._watched: dict[str, _Watched] = {}
        self._silent: dict[str, None] = {}
        self._doubted_host: str | None = None
        self._checked = self._awake_since = float("-inf")

    @property
    def interval(self) -> Seconds:
        """Between two calls of `check`."""
        return self.timeout / 50

    @property
    def given_up(self) -> frozenset[str]:
        """The agents that the record should list."""
        return frozenset(islice(self._silent, MOST_GIVEN_UP))

    def needs_proof(self, confirmed: Seconds, now: Seconds) -> bool:
        return now - confirmed > self.timeout / 10

    def heard(self, agent: str, now: Seconds) -> None:
        watched = self._watched.get(agent) or self._watched.setdefault(agent, _Watched(now))
        watched.heard, watched.listed = now, None
        watched.has_connected = watched.has_answered = True
        self._silent.pop(agent, None)

    def doubt(self, host: str) -> None:
        """The last master was there, and may have died with it. So its agents are timed from now on."""
        self._doubted_host = host

    def published(self, listed: Collection[str], now: Seconds) -> None:
        """The record is known to list exactly these. Call it with none if what it held is in doubt."""
        for agent in self._silent:
            watched = self._watched[agent]
            if agent not in listed:
                watched.listed = None
            elif watched.listed is None:
                watched.listed = now

    def check(self, now: Seconds, is_held: Callable[[str], bool]) -> Verdicts:
        """`is_held` tells whether an agent with no container may get another."""
        if now - self._checked > self._suspect_after / 2:
            self._awake_since = now  # this master was paused, so pings may be waiting for it
        self._checked = now
        self._update_watched(now, is_held)
        verdicts = Verdicts([], [])
        for agent, watched in self._watched.items():
            if self._has_ended(watched, now):
                verdicts.ended.append(agent)
                watched.heard, watched.listed = now, None
                self._silent.pop(agent, None)
            elif agent not in self._silent and self._is_suspect(watched, now):
                verdicts.silent.append(agent)
                self._silent[agent] = None
        return verdicts

    def _update_watched(self, now: Seconds, is_held: Callable[[str], bool]) -> None:
        by_agent = self._app.running.by_agent
        for agent in self._watched.keys() - by_agent.keys():
            if not (self._node_timeout and is_held(agent)):
                del self._watched[agent]
                self._silent.pop(agent, None)
        for agent, containers in by_agent.items():
            watched = self._watched.get(agent) or self._watched.setdefault(agent, _Watched(now))
            if not watched.lease or not watched.has_connected:
                watched.has_connected |= any(each.agent_seen for each in containers.values())
                watched.lease = max(each.inherited_lease for each in containers.values())
                watched.inherited, watched.host = bool(watched.lease), next(iter(containers.values())).host
                watched.lease = watched.lease or self._app.spec.lease

    def _is_suspect(self, watched: _Watched, now: Seconds) -> bool:
        """One that has never connected may still be unpacking its files, and has the whole lease for that."""
        if not self._node_timeout or not watched.has_connected or watched.inherited:
            return False
        if watched.host == self._doubted_host and not watched.has_answered:
            return True
        return now - max(watched.heard, self._awake_since) > self._suspect_after

    def _has_ended(self, watched: _Watched, now: Seconds) -> bool:
        if now - watched.heard > (watched.lease or self._app.spec.lease) * CLOCK_MARGIN:
            return True
        return watched.listed is not None and now - watched.listed > self.timeout


def note_resume(app: "App", request: ResumeRequested) -> None:
    """An agent from before a resume keeps its old lease, and may read the record of an earlier id."""
    old, new = app.spec, request.spec or app.spec
    if request.same_id and new.lease >= old.lease and new.node_timeout >= old.node_timeout:
        return  # it is timed like any other
    for container in app.running.containers.values():
        container.inherited_lease = container.inherited_lease or app.spec.lease
        app.container_changed(container)
