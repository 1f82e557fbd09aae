"""Users who change the application all through the storm, and remember what they were promised."""

import time

from appmaster import AppmasterError
from tests.chaos import workload


class Scaler:
    """The only one to scale its runnable, so it knows which counts are possible."""

    def __init__(self, storm, name, count):
        self.name = name
        self.possible = {count}  # more than one after a call whose outcome is unknown
        self._storm = storm

    def scale(self, app, step, *also):
        before, after = self.possible, {count + step for count in self.possible}
        self.possible = before | after
        status = app.scale(dict.fromkeys([self.name, *also], f"{step:+}"))
        count = status.runnable(self.name).desired
        self.possible = {count}
        if count not in after:
            self._storm.find(f"lost or doubled: {self.name} had {before}, and {count} after {step:+}")


class PoolScaler(Scaler):
    def __call__(self, app, status, random):
        up = random.random() < 0.5
        self.scale(app, +1 if min(self.possible) == 0 or (up and max(self.possible) < 2) else -1, "web")
        return "scale"


class ShardFeeder(Scaler):
    """Keeps the job busy. Now and then it takes away finished indexes, which the next step brings back."""

    def __call__(self, app, status, random):
        shard, shrink = status.runnable(self.name), random.random() < 0.2
        if shard.desired - shard.succeeded > 10:
            return None
        self.scale(app, -15 if shrink and min(self.possible) > 15 else +10)
        return "scale"


class Restarter:
    def __init__(self):
        self.asked = {}  # by runnable: when its last acknowledged restart was sent

    def __call__(self, app, status, random):
        name, sent = random.choice(workload.SERVICES), time.time()
        app.restart(name)
        self.asked[name] = sent
        return "restart"


class Updater:
    def __init__(self, storm):
        self.number = 0  # of the last acknowledged update
        self.possible = {0}  # its version, and those that were sent since
        self._storm = storm

    def __call__(self, app, status, random):
        if status.update and status.update.state.startswith("rolling") and random.random() < 0.9:
            return None
        version = max(self.possible) + 1
        self.possible.add(version)
        number = app.update(workload.spec(self._storm.site, self._storm.brief_indexes, version)).number
        if number <= self.number:
            self._storm.find(f"lost: update {self.number} was followed by update {number}")
        self.number, self.possible = number, {version}
        return "update"


def act(storm, client, app, random):
    try:
        status = app.status(brief=True)
    except AppmasterError:
        return
    if status.state in ("running", "degraded", "starting") and status.runnables:
        try:
            if change := client(app, status, random):
                storm.count("acknowledged", change)
        except AppmasterError as error:
            storm.count("refused or in doubt", type(error).__name__)
