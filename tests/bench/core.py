"""The core alone. A cluster that obeys at once records the events; a fresh core then replays them, timed.

`python -m tests.bench.core` profiles the replay.
"""

import cProfile
import gc
import time
from collections import deque
from collections.abc import Iterator
from itertools import count
from random import Random

from appmaster.core import effects, events
from appmaster.core.machine import Core
from appmaster.core.records import encode
from appmaster.core.types import AppState, Cause, ClusterNode, Exit
from appmaster.spec.loader import load
from appmaster.spec.model import Spec
from tests.bench.figures import Limit, Row, Samples, Size, rate, seconds
from tests.bench.puppet import Puppet

Script = dict[str, list[tuple[events.CoreEvent, float]]]
"""Events and their times, by act."""

FAULTS = ("a crash and its restart", "a preemption and its new container", "scaling up and down by one")
BATCH = 100  # events per save


def service(instances: int) -> Spec:
    web = {"command": ["x"], "instances": instances, "ports": ["http"], "resources": {"memory": 512}}
    return load({"name": "bench", "runnables": {"web": web}})


class Recorder:
    def __init__(self, instances: int, faults: int) -> None:
        self.spec = service(instances)
        self.script: Script = {}
        self._core = Core("bench", {"spec": encode(self.spec)})
        self._puppets = {f"n{number}": Puppet(f"n{number}") for number in range(instances // 10)}
        self._hosts, self._numbers, self._random = list(self._puppets), count(), Random(0)
        self._now, self._alarm = 0.0, None

        nodes = tuple(ClusterNode(host, f"/r{number // 40}") for number, host in enumerate(self._hosts))
        hellos = (puppet.describe() for puppet in self._puppets.values())
        self._play("start", events.NodesChanged(nodes), events.MasterStarted(1), *hellos)
        for act, fault in zip(FAULTS, (self._crash, self._preempt, self._scale), strict=True):
            for _ in range(faults):
                for event in fault():
                    self._play(act, event)
            assert len(self._core.app.running.runnables["web"].serving) == instances
        self._play("stop", events.StopRequested())
        assert self._core.app.record.state is AppState.STOPPED

    def _victim(self) -> tuple[Puppet, int, str]:
        web = self._core.app.running.runnables["web"]
        attempt = web.serving[self._random.randrange(web.counts.desired)]
        return self._puppets[attempt.host], attempt.serial, attempt.container

    def _crash(self) -> Iterator[events.CoreEvent]:
        puppet, serial, _ = self._victim()
        yield puppet.end(serial, Exit(Cause.EXITED, 137))

    def _preempt(self) -> Iterator[events.CoreEvent]:
        puppet, serial, container = self._victim()
        del puppet.attempts[serial]
        yield events.ContainerEnded(container, Cause.PREEMPTED)

    def _scale(self) -> Iterator[events.CoreEvent]:
        for change in (1, -1):
            yield events.ScaleRequested({"web": events.Count(change, relative=True)})

    def _play(self, act: str, *first: events.CoreEvent) -> None:
        """With all that follows. Ten minutes lie between calls, so that no restart backs off."""
        self._now += 600
        queue = deque(first)
        if self._alarm is not None and self._alarm <= self._now:
            self._alarm = None
            queue.appendleft(events.TimerFired())
        while queue:
            event = queue.popleft()
            self.script.setdefault(act, []).append((event, self._now))
            for effect in self._core.handle(event, self._now):
                queue += self._answer(effect)

    def _answer(self, effect: effects.Effect) -> list[events.CoreEvent]:
        match effect:
            case effects.Order():
                return self._puppets[effect.agent].obey(effect)
            case effects.RequestContainer():
                number = next(self._numbers)
                host = effect.hosts[0] if effect.hosts else self._hosts[number % len(self._hosts)]
                size = effect.runnable.resources
                return [events.ContainerGranted(effect.request, f"c{number}", host, host, size)]
            case effects.WakeAt():
                self._alarm = effect.at
        return []

    def replay(self) -> tuple[dict[str, float], float]:
        """The processor time of each act's frames, and that of encoding all their records."""
        core, spent, saving = Core("bench", {"spec": encode(self.spec)}), dict.fromkeys(self.script, 0.0), 0.0
        gc.collect()
        gc.freeze()  # the script is not the core's garbage to search
        for act, frames in self.script.items():
            for start in range(0, len(frames), BATCH):
                began = time.process_time()
                for event, now in frames[start : start + BATCH]:
                    core.handle(event, now)
                handled = time.process_time()
                core.take_changes()
                spent[act] += handled - began
                saving += time.process_time() - handled
        assert core.app.record.state is AppState.STOPPED
        return spent, saving


def measure(size: Size) -> list[Row]:
    recorders = {f"{each:,} containers": Recorder(each, size.of(1000)) for each in (100, size.of(10_000))}
    samples = Samples()
    for _ in range(size.runs):
        for column, recorder in recorders.items():
            spent, saving = recorder.replay()
            frames = {act: len(frames) for act, frames in recorder.script.items()}
            samples.add("events", column, sum(frames.values()) / sum(spent.values()))
            samples.add("saved", column, sum(frames.values()) / (sum(spent.values()) + saving))
            for act in frames:
                samples.add(act, column, spent[act] / frames[act])
    small, large = recorders
    return [
        Row("events, from start to stop", rate, samples.medians("events"), [Limit(50_000, (), True)], large),
        Row("the same, with records encoded", rate, samples.medians("saved")),
        *(
            Row(f"a frame of {act}", seconds, samples.medians(act), [Limit(1.5, [small])], large)
            for act in ("start", *FAULTS, "stop")
        ),
    ]


if __name__ == "__main__":
    recorder = Recorder(10_000, 1000)
    with cProfile.Profile() as profile:
        recorder.replay()
    profile.print_stats("tottime")
