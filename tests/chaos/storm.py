"""One run: faults and changes side by side, then the calm in which all must come right, then a stop."""

import threading
import time
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from random import Random

import appmaster
from appmaster import AppmasterError
from tests.chaos import checks, clients, workload

PATIENCE = 180  # seconds for anything that has to come right by itself


class Storm:
    def __init__(self, site, seed):
        self.site = site
        self.calm = threading.Event()
        self.successes, self.succeeded_in = {}, {}  # by shard: when, and in which attempt
        self.scalers = [clients.PoolScaler(self, pool, 0) for pool in workload.POOLS]
        self.scalers.append(clients.ShardFeeder(self, "shard", 10))
        self.restarter, self.updater = clients.Restarter(), clients.Updater(self)
        self._brief_successes = {}
        self._seed = seed
        self._findings = {}
        self._tallies = defaultdict(Counter)
        self._lock = threading.Lock()

    def run(self, seconds):
        """Returns what went wrong."""
        site = self.site
        workload.prepare(site.folder)
        self.brief_indexes = int(2 * seconds)
        self.app = appmaster.start(workload.spec(site, self.brief_indexes), engine=site.engine)
        self.app.wait_for({"web": 1, "gang": 3}, timeout=PATIENCE)
        users = [*self.scalers, self.restarter, self.updater]
        work = [(self._harm, lane) for lane in site.lanes] + [(self._use, user) for user in users]
        threads = [
            threading.Thread(target=self._guarded, args=[*job, Random(f"{self._seed}/{number}")])
            for number, job in enumerate([*work, (self._watch,)])
        ]
        for thread in threads:
            thread.start()
        try:
            self.calm.wait(seconds)
        finally:
            self.calm.set()
            for thread in threads:
                thread.join()
        self._guarded(self._conclude)
        notes = workload.journal(site.folder)
        self.find(*checks.in_the_journal(notes, self.successes | self._brief_successes))
        self._tallies["ran"].update(
            attempts=sum(note.what == "start" for note in notes),
            shards=len(self.successes),
            brief=len(self._brief_successes),
        )
        for kind, tally in sorted(self._tallies.items()):
            print(
                f"{kind}: {tally.total():,} ({', '.join(f'{n:,} {what}' for what, n in tally.most_common())})"
            )
        return list(self._findings)

    def find(self, *findings):
        """The first ends the faults, which would only bury its cause."""
        for finding in findings:
            if not self._findings:
                self._say(f"found: {finding}")
            self._findings[finding] = None
            self.calm.set()

    def count(self, kind, what):
        with self._lock:
            self._tallies[kind][what] += 1

    def resume(self, end=None):
        """`end` is the method that ends it first."""

        def attempt():
            if end:
                end(self.app)
            self.app = self.app.resume()
            return ()

        self._insist("resumed", attempt)

    def _harm(self, lane, random):
        while not self.calm.wait(random.uniform(0.2, 1.8) * self.site.pace):
            fault = random.choice(lane)
            self._say(fault.__name__)
            self.count("faults", fault.__name__)
            fault(self, random)
            if lane is self.site.lanes[0]:
                self._resume_if_lost()

    def _resume_if_lost(self):
        with suppress(AppmasterError):
            status = self.app.status(brief=True, timeout=0)
            if status.state == "lost":
                self.resume()
            elif status.ended:
                self.find(f"it has ended as {status.state}: {status.reason}")

    def _use(self, client, random):
        app = appmaster.connect(self.app.id)
        while not self.calm.wait(random.expovariate(3 / self.site.pace)):
            if app.id != self.app.id:
                app = appmaster.connect(self.app.id)
            clients.act(self, client, app, random)

    def _watch(self, _):
        while not self.calm.wait(1):
            with suppress(AppmasterError):
                desired = self._look().runnable("shard").desired
                self._check_outputs(
                    [name for name in self.successes if int(name.split(".")[1]) < desired][-5:]
                )

    def _check_outputs(self, names):
        try:
            if names:
                self.find(*checks.in_the_outputs(self.app, {name: self.succeeded_in[name] for name in names}))
                self.count("checked during the faults", "outputs")
        except AppmasterError as error:
            if "outputs" in str(
                error
            ):  # as opposed to a master that is away, or an index that was just dropped
                self.find(f"lost: {error}")

    def _look(self):
        status = self.app.status(timeout=0)
        self.find(*checks.at_any_time(status))
        # Unlike a status, events show only what has been saved.
        for event in self.app.events("shard", timeout=10):
            if event.state == "succeeded":
                self.successes.setdefault(event.instance, event.time)
                self.succeeded_in.setdefault(event.instance, event.attempt)
        return status

    def _conclude(self):
        def unsettled():
            self._resume_if_lost()
            return checks.in_the_calm(self, self._look())

        self._say("calm")
        try:
            if self._insist("converged", unsettled):
                if (status := self.app.stop(timeout=PATIENCE)).state != "stopped":
                    self.find(f"after `stop` it is {status.state}")
                self.find(*checks.in_all_outputs(self, status))
                for event in self.app.events("brief"):
                    if event.state == "succeeded":
                        self._brief_successes.setdefault(event.instance, event.time)
                self._insist("stopped, with nothing left", lambda: checks.only_these_run(self.site, {}))
        finally:
            (self.site.folder / "events").write_text("".join(f"{event}\n" for event in self.app.events()))

    def _insist(self, goal, problems):
        began = time.monotonic()
        while True:
            try:
                left = list(problems())
            except AppmasterError as error:
                left = [str(error)]
            waited = time.monotonic() - began
            if not left:
                self._say(f"{goal} after {waited:.1f} s")
                return True
            if waited > (10 if self._findings else PATIENCE):
                self.find(*(f"not {goal}: {problem}" for problem in left))
                return False
            time.sleep(0.2 + waited / 20)

    def _guarded(self, work, *arguments):
        try:
            work(*arguments)
        except Exception:
            self.find(traceback.format_exc())

    def _say(self, line):
        print(f"{time.time():.2f} {line}\n", end="")
