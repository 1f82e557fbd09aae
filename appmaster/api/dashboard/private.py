"""What only a reader with the token may see: reasons, events and logs."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from google.protobuf.json_format import MessageToDict
from msgspec.structs import asdict

from appmaster.api.dashboard.public import Json, is_restarting
from appmaster.api.dashboard.sweeps import sweeps
from appmaster.api.status import instance_status
from appmaster.api.turns import in_turns
from appmaster.api.views import Views
from appmaster.core.bitset import Bitset
from appmaster.core.records import InstanceRecord
from appmaster.core.runnable_state import RunnableState
from appmaster.core.summary import Explainer
from appmaster.core.types import KILLED_ON_REQUEST, InstanceId, InstanceState, Target
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.store.history import PAGE, PAGES_KEPT

MOST_PROBLEMS = 5  # of one runnable
LATEST_EVENTS = 12
LOG_TAIL = 64 << 10
LOG_TAIL_LINES = 10_000  # spares reading a long log whole
LOG_TIMEOUT = 3.0
_UNTROUBLED = (InstanceState.READY, InstanceState.SUCCEEDED, InstanceState.STOPPED)


async def reasons(views: Views) -> Json:
    status, last, explainer = views.status(brief=True), views.last_event, Explainer(views.app)
    latest = views.history.read(Target(), max(last - LATEST_EVENTS, 0), last)
    return {
        "reason": KILLED_ON_REQUEST if views.is_being_killed else status.reason,
        "log_tail": "" if views.is_being_killed else status.log_tail,
        "warnings": list(status.warnings),
        "update": {"reason": status.update.reason, "log_tail": status.update.log_tail},
        "events": [asdict(entry) for entry in latest],
        "sweeps": await sweeps(views),
        "problems": [
            problem
            async for runnable in in_turns(views.app.running.runnables.values())
            for problem in await _problems(views, runnable, explainer)
        ],
    }


async def _problems(views: Views, runnable: RunnableState, explainer: Explainer) -> list[Json]:
    """Instances that have failed or are held up, grouped by state and last exit. Exits come first."""
    now = views.now
    groups: defaultdict[tuple[str, str], list[InstanceRecord]] = defaultdict(list)
    async for each in in_turns(runnable.instances.values()):
        exit = f"{each.last.exit.cause} {each.last.exit.code}" if each.last.exit else ""
        if is_restarting(runnable, each, now):
            groups["restarting", exit].append(each)
        elif each.state is InstanceState.FAILED:
            groups[each.state, exit].append(each)
        elif each.active and each.state not in _UNTROUBLED:
            groups[each.state, ""].append(each)
    problems: list[Json] = []
    ranked = sorted(groups.items(), key=lambda item: (not item[0][1], -len(item[1])))
    for (state, exit), instances in ranked[:MOST_PROBLEMS]:
        first = min(instances, key=lambda each: each.id.number)
        recovered = f"{'running' if runnable.is_job else 'ready'} again, after {first.last.outcome}"
        problems.append(
            {
                "key": f"{runnable.name} {state} {exit}",
                "runnable": runnable.name,
                "state": state,
                "indexes": repr(Bitset.of(each.id.number for each in instances)),
                "reason": explainer.of_instance(runnable, first).text or recovered,
                "log_tail": first.log_tail,
            }
        )
    if runnable.queued and not views.app.is_ending:
        problems.append(
            {
                "key": f"{runnable.name} queued",
                "runnable": runnable.name,
                "state": InstanceState.WAITING,
                "indexes": repr(runnable.queued),
                "reason": explainer.of_queue(runnable).text,
                "log_tail": "",
            }
        )
    return problems


async def instance(views: Views, id: InstanceId, after: int) -> Json:
    """Its status, and its events past the sequence number `after`. A removed instance still has events."""
    last, step = views.last_event, 20 * PAGE
    story = [
        asdict(entry)
        async for start in in_turns(range(max(after, last - PAGES_KEPT * PAGE), last, step))
        for entry in views.history.read(Target(*id), start, min(start + step, last))
    ]
    running = views.app.running
    # A name that has neither a runnable nor any event is a mistake, which `find` explains.
    runnable = running.runnables.get(id.runnable) if story or after else running.find(id.runnable)
    return _status(views, runnable, id.number) | {"story": story, "last": last}


def _status(views: Views, runnable: RunnableState | None, index: int) -> Json:
    if not runnable:
        return {"absent": True}
    explainer, absent = Explainer(views.app), index not in runnable.record.wanted
    if record := runnable.instances.get(index):
        progress = views.properties.progress.get(runnable.name, {})
        status = instance_status(runnable, record, explainer, views.now, progress)
        fields = MessageToDict(status, preserving_proto_field_name=True)
        return fields | {"log_tail": record.log_tail, "absent": absent and not record.active}
    return {"reason": explainer.of_queue(runnable).text if index in runnable.queued else "", "absent": absent}


async def log(
    read_logs: Callable[[LogQuery], AsyncIterator[list[LogChunk]]],
    id: InstanceId,
    attempt: int | None,
    cursors: dict[int, int],
) -> Json:
    """The end of the attempt's output past the cursors. `start` is its offset in the log `serial`."""
    query = LogQuery(Target(*id), attempt, cursors=dict(cursors), tail=LOG_TAIL_LINES)
    serial, end, tail = max(cursors, default=0), 0, b""
    with suppress(TimeoutError):  # the next call goes on from the cursors
        async with asyncio.timeout(LOG_TIMEOUT):
            async for batch in read_logs(query):
                for chunk in batch:
                    cursors[chunk.serial] = chunk.offset + len(chunk.data)
                    # An index that was scaled away and back has had this attempt number before.
                    if chunk.serial >= serial:
                        follows = (chunk.serial, chunk.offset) == (serial, end)
                        tail = (tail * follows + chunk.data)[-LOG_TAIL:]
                        serial, end = chunk.serial, cursors[chunk.serial]
    return {"serial": serial, "start": end - len(tail), "data": tail, "cursors": cursors}
