"""The application under the storm. Its processes keep a journal, which owes nothing to appmaster."""

from typing import NamedTuple

from tests.chaos.sites import MASTER_ATTEMPTS

POOLS = ("pool0", "pool1", "pool2")  # each is scaled by one client, always together with `web`
SERVICES = ("db", "web", "gang", *POOLS)
FOR_EVER = {"limit": 1_000_000, "backoff": {"first": "10ms", "max": "200ms"}}

_BEGIN = """
name=$APPMASTER_RUNNABLE.$APPMASTER_INDEX
note() { echo "$1 $name $APPMASTER_ATTEMPT $(date +%s.%N) ${VERSION:-0}" >> "$FOLDER/journal"; }
exec 9>> "$FOLDER/locks/$name"
flock -n 9
[ $? = 1 ] && note overlap
note start
"""
# The daemon has the lock too, so one that outlives its attempt shows as an overlap.
_SERVE = _BEGIN + "(CHAOS_PART=daemon setsid sleep 86400 &)\nexec sleep 86400"
_BRIEF = _BEGIN + "sleep 0.04\nnote done"  # short enough to be prefetched
SHARD = (
    _BEGIN
    + """
mkdir -p parts
yes "$name $APPMASTER_ATTEMPT" | head -n 50000 > "parts/$APPMASTER_ATTEMPT"
echo "$name $APPMASTER_ATTEMPT" > result
sleep 0.$((APPMASTER_INDEX % 5))
[ $((APPMASTER_INDEX % 7)).$APPMASTER_ATTEMPT = 3.1 ] && exit 1
note done
"""
)


class Note(NamedTuple):
    what: str
    instance: str
    attempt: int
    time: float
    version: int


def spec(site, brief, version=0):
    service = {"command": _SERVE, "restart": FOR_EVER, "stop": {"grace": "1s"}, "rollout": {"trial": "1s"}}
    return {
        "name": "chaos",
        "lease": site.lease,
        "node_timeout": site.node_timeout,
        "discovery": {"zookeeper": site.zookeeper.address, "path": "/chaos"} if site.zookeeper else {},
        **site.sections,
        "yarn": {"master": {"attempts": MASTER_ATTEMPTS}},
        "slurm": {"partition": "scavenge", "master": {"attempts": MASTER_ATTEMPTS}},
        "env": {"FOLDER": str(site.folder), "CHAOS_PART": "instance"},
        "runnables": {
            "db": service | {"ports": ["sql"]},
            "web": service | {"ports": ["http"], "env": {"DB": "${db.port.sql}", "VERSION": str(version)}},
            "gang": service | {"gang": True, "instances": 3, "ports": ["ring"]},
            **{pool: service | {"instances": 0} for pool in POOLS},
            "shard": {
                "kind": "job",
                "command": SHARD,
                "instances": 10,
                "parallel": 3,
                "final": False,
                "restart": FOR_EVER,
                "outputs": ["result", "parts"],
            },
            "brief": {
                "kind": "job",
                "command": _BRIEF,
                "instances": brief,
                "parallel": 1,
                "final": False,
                "restart": FOR_EVER,
            },
            "gather": {
                "kind": "job",
                "command": "cat inputs/*/result > results",
                "final": False,
                "restart": FOR_EVER,
                "inputs": ["shard"],
                "outputs": ["results"],
            },
        },
    }


def outputs_of(instance, attempt):
    line = f"{instance} {attempt}\n"
    return {"result": line, f"parts/{attempt}": line * 50000}


def prepare(folder):
    (folder / "locks").mkdir()
    (folder / "journal").touch()
    for name in ("locks", "journal"):  # instances may run as another user
        (folder / name).chmod(0o777)


def journal(folder):
    lines = (line.split() for line in (folder / "journal").read_text().splitlines())
    # A process that is told to stop may lose its `date`, and still write the rest.
    whole = (words for words in lines if len(words) == len(Note._fields) or words[0] == "overlap")
    return [
        Note(what, name, int(attempt), float(rest[0]), int(rest[-1])) for what, name, attempt, *rest in whole
    ]
