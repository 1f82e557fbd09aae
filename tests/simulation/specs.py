"""Random specs, and random changes to them."""

import copy

from appmaster.spec.loader import load

TIMEOUTS = {"lease": 60, "node_timeout": 25}


def checked(runnables, timeouts=TIMEOUTS, **top):
    """Trials are short unless they are set, since a scenario's steps are."""
    runnables = {
        name: one | {"rollout": {"trial": 2} | one.get("rollout", {})} for name, one in runnables.items()
    }
    return load({"name": "app", "runnables": runnables} | timeouts | top)


def random_runnables(random, nodes):
    runnables = {}
    gangs = random.choice((0.2, 0.2, 0.8))
    for name in "abcd"[: random.randint(1, 4)]:
        runnables[name] = _runnable(random, name, runnables, nodes, gangs)
    return runnables


def changed(random, runnables, nodes, version):
    new = copy.deepcopy(runnables)
    for one in new.values():
        one["env"].pop("BROKEN", None)
    for _ in range(random.randint(1, 2)):
        one = new[random.choice(list(new))]
        match random.choice(("code", "code", "code", "broken", "size", "count", "add", "remove")):
            case "code":
                one["env"]["V"] = f"v{version}"
                if "outputs" in one and random.random() < 0.2:
                    one["outputs"] = [f"v{version}"]
            case "broken":
                one["env"] |= {"V": f"v{version}", "BROKEN": ""}
            case "size":
                one["resources"] = {"memory": random.choice((100, 200, 300)), "gpus": random.randint(0, 2)}
            case "count" if "matrix" in one:
                one["matrix"] = _matrix(random)
            case "count":
                one["instances"] = random.randint(1, 3)
            case "add":
                name = f"e{version}{len(new)}"
                new[name] = _runnable(random, name, new, nodes)
            case "remove" if len(new) > 1:
                del new[list(new)[-1]]
    return new


def _runnable(random, name, earlier, nodes, gangs=0.2):
    def sometimes(probability):
        return random.random() < probability

    one = {"command": ["x"], "instances": random.choice((0, 1, 1, 2, 2, 3, 3)), "ports": ["p"], "env": {}}
    one["resources"] = {"memory": 100} | ({"gpus": random.randint(1, 2)} if sometimes(0.4) else {})
    one["restart"] = {"limit": random.choice((0, 3, 10, 10))}
    if job := sometimes(0.35):
        one |= {"kind": "job", "final": sometimes(0.3)}
        one["env"]["TAKES"] = str(random.choice((0.5, 3, 20)))
    if job and sometimes(0.3):  # short enough to be prefetched
        one |= {"instances": random.randint(6, 16), "parallel": random.randint(1, 3), "ports": []}
        one["env"]["TAKES"] = "0.08"
    elif sometimes(gangs):
        one["gang"] = True
        one["command"].append(f"${{{name}.all.p}}")
    elif job and sometimes(0.6):
        one |= {"instances": random.randint(2, 6), "parallel": 2}
    elif sometimes(0.3):
        one["min_instances"] = 1
    if job and "gang" not in one:
        if sometimes(0.4):
            del one["instances"]
            one["matrix"] = _matrix(random)
        if sometimes(0.3):
            one["max_failures"] = random.choice((0, 1, "50%"))
    if job and sometimes(0.7):
        one["outputs"] = ["model"]
    if sources := [other for other, theirs in earlier.items() if "outputs" in theirs and sometimes(0.7)]:
        one["inputs"] = sources
    if job and sometimes(0.2):
        one["timeout"] = 10
    for other, theirs in earlier.items():
        if sometimes(0.5):
            one.setdefault("after", []).append(other)
            if "kind" not in theirs and sometimes(0.7):
                one["command"].append(f"${{{other}.{random.choice(('all.p', 'all.p', 'port.p', 'host'))}}}")
    if not job:
        one |= {"commands": {"reload": {"signal": "HUP"}}}
        one["on_change"] = random.choice(("restart", "reload", "ignore"))
        one["rollout"] = {"batch": random.randint(1, 2)}
    if sometimes(0.1):
        one["data"] = "/data"
    elif not job and "gang" not in one:
        one["rollout"]["start_first"] = sometimes(0.3)
    if nodes > 1 and sometimes(0.4):
        one["placement"] = random.choice(
            (
                {"hosts": {"n0": 2, "n1": 1}, "strict": sometimes(0.5)},
                {"racks": ["/r1"]},
                {"spread": "prefer"},
                {"spread": "require" if nodes > 6 and "data" not in one else "prefer"},
            )
        ) | {"relax_after": 2}
    return one


def _matrix(random):
    return {"x": random.sample("abcd", random.randint(1, 3)), "y": random.sample("ab", random.randint(1, 2))}


def crowded_runnables(random, room):
    """Jobs, most of them gangs, that each fit into `room` containers of 100 MiB, but not all at once."""
    runnables = {}
    for name in "abcde"[: random.randint(2, 5)]:
        size = random.choice((1, 1, 2))
        runnables[name] = {
            "command": ["x"],
            "kind": "job",
            "gang": random.random() < 0.75,
            "instances": random.randint(1, room // size),
            "resources": {"memory": 100 * size},
            "restart": {"limit": 10},
            "env": {"TAKES": str(random.choice((0.5, 3, 20)))},
            "after": [other for other in runnables if random.random() < 0.15],
        }
    return runnables
