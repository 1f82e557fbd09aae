"""The promises, as seen from outside. Each function yields what is wrong."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from socket import gethostbyname
from tempfile import TemporaryDirectory

import psutil
from kazoo.exceptions import NoNodeError

from appmaster.discovery import session
from appmaster.discovery.access import Access
from tests.chaos import workload


def at_any_time(status):
    counts = {runnable.name: runnable.desired for runnable in status.runnables}
    if counts and counts["web"] != 1 + sum(counts[pool] for pool in workload.POOLS):
        yield f"half of a change was applied: {counts}"
    for runnable in status.runnables:
        for instance in runnable.instances:
            if instance.state != "ready" and not instance.reason:
                yield f"{runnable.name}.{instance.index} is {instance.state}, and does not say why"


def in_the_journal(notes, successes):
    """`successes` has the time at which each was recorded."""
    done = {note.instance for note in notes if note.what == "done"}
    for note in notes:
        if note.what == "overlap":
            yield f"doubled: attempt {note.attempt} of {note.instance} found its lock held, at {note.time}"
        if note.what == "start" and note.time > successes.get(note.instance, note.time):
            yield f"doubled: {note.instance} ran again after its recorded success, at {note.time}"
    for instance in successes.keys() - done:
        yield f"invented: {instance} is recorded as a success, but never finished"


def in_the_outputs(app, attempts):
    """`attempts` has the one whose success was recorded, for each shard to check."""
    with TemporaryDirectory() as folder:
        app.fetch_to(folder, f"shard.{','.join(name.partition('.')[2] for name in attempts)}", timeout=60)
        for name, attempt in attempts.items():
            root = Path(folder, name)
            found = {
                str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()
            }
            if found != workload.outputs_of(name, attempt):
                sizes = {path: len(text) for path, text in found.items()}
                yield f"mixed or lost: {name} succeeded in attempt {attempt}, and has the outputs {sizes}"


def in_all_outputs(storm, status):
    names = (f"shard.{index}" for index in range(status.runnable("shard").desired))
    attempts = {name: storm.succeeded_in[name] for name in names}
    yield from in_the_outputs(storm.app, attempts)
    gathered = storm.app.fetch("gather.0", "results").decode().splitlines()
    if sorted(gathered) != sorted(f"{name} {attempt}" for name, attempt in attempts.items()):
        yield f"stale: gather has succeeded with the inputs {gathered}"


def in_the_calm(storm, status):
    """These may take a while to become true."""
    shard = status.runnable("shard")
    services = [status.runnable(name) for name in workload.SERVICES]
    if status.state != "running" or status.warnings:
        yield f"it is {status.state}: {status.reason} {status.warnings}"
    elif status.update and status.update.state.startswith("rolling"):
        yield f"update {status.update.number} is still {status.update.state}"
    elif shard.succeeded != shard.desired:
        yield f"{shard.succeeded} of {shard.desired} shards have succeeded: {shard.reason}"
    elif (brief := status.runnable("brief")).succeeded != brief.desired:
        yield f"{brief.succeeded} of {brief.desired} brief indexes have succeeded: {brief.reason}"
    elif not (gather := status.runnable("gather")).succeeded:
        yield f"gather has not succeeded: {gather.reason}"
    elif behind := [each for each in services if each.ready != each.desired or not each.settled]:
        yield f"not ready: {[(each.name, each.reason) for each in behind]}"
    else:
        ready = {f"{each.name}.{one.index}": one for each in services for one in each.instances}
        yield from _changes_hold(storm, status, ready)
        yield from only_these_run(storm.site, ready)
        if missing := {f"shard.{index}" for index in range(shard.desired)} - storm.successes.keys():
            yield f"no event tells of the success of {sorted(missing)}"


def _changes_hold(storm, status, ready):
    for scaler in storm.scalers:
        if (count := status.runnable(scaler.name).desired) not in scaler.possible:
            yield f"lost: {scaler.name} has {count} instances, not {scaler.possible}"
    starts = {note.instance: note for note in workload.journal(storm.site.folder) if note.what == "start"}
    for name in ready:
        if name not in starts or starts[name].time < storm.restarter.asked.get(name.partition(".")[0], 0):
            yield f"lost: {name} has not started since it was to restart"
    versions = {note.version for name, note in starts.items() if name in ready and name.startswith("web.")}
    update, updater = status.update, storm.updater
    if (update.number if update else 0) < updater.number:
        yield f"lost: update {updater.number}"
    if len(versions) != 1 or (update and update.state == "done" and not versions <= updater.possible):
        yield f"web runs the versions {versions}, after {update}"
    if len({member.attempt for member in status.runnable("gang").instances}) != 1:
        yield "the gang's members are of different attempts"


def only_these_run(site, ready):
    """`ready` has the status of each instance that should run; with none, the master too must be gone."""
    for part, processes in [("instance", site.instances()), ("daemon", site.daemons())]:
        found, wanted = Counter(map(_instance_of, processes)), Counter(ready.keys())
        if found != wanted:
            yield f"{part} processes: leaked {list(found - wanted)}, missing {list(wanted - found)}"
    if (masters := len(site.masters())) != bool(ready):
        yield f"leaked: {masters} masters run"
    if surplus := site.surplus(len(ready)):
        yield f"leaked: {surplus}"
    if not ready and (left := site.processes()):
        yield f"leaked: {left}"
    if not site.zookeeper:
        return
    endpoints = sorted(
        (gethostbyname(each.host), port) for each in ready.values() for port in each.ports.values()
    )
    if (published := _published(site.zookeeper)) != endpoints:
        yield f"discovery has {published}, not {endpoints}"


def _instance_of(process):
    with suppress(psutil.Error):
        return "{APPMASTER_RUNNABLE}.{APPMASTER_INDEX}".format_map(Counter(process.environ()))
    return str(process)


def _published(zookeeper):
    client, nodes = session.connect(Access(zookeeper.address, "")), []
    try:
        with suppress(NoNodeError):
            for service in client.get_children("/chaos/services"):
                folder = f"/chaos/services/{service}"
                nodes += [json.loads(client.get(f"{folder}/{id}")[0]) for id in client.get_children(folder)]
    finally:
        session.disconnect(client)
    # A host whose name is loopback for itself is published by its address.
    return sorted((gethostbyname(node["host"]), node["port"]) for node in nodes)
