"""A master renews leases only as far as it knows that no later master counts them down."""

import asyncio
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from appmaster import validate
from appmaster.core.events import AgentConnected
from appmaster.core.machine import Core
from appmaster.errors import UnavailableError
from appmaster.link.messages import VERSION_METADATA, Hello, Ping, encode
from appmaster.master.agents import Agents
from appmaster.master.loop import Loop
from appmaster.store.sqlite import SqliteStore

HOUR = 3600


def refuse(changes):
    raise UnavailableError("the store is down")


async def shortfall(store, store_answers, engine_answers):
    """By how much the echo of a ping falls short of the ping."""

    async def from_agent():
        yield [Hello(AgentConnected("agent"), 0), Ping(0.0)]
        await asyncio.Event().wait()

    store.create({"spec": encode(validate({"name": "app", "runnables": {"web": {"command": "true"}}}))})
    epoch, records = store.take_over()
    loop = Loop(Core("app", records), store, records)
    loop.confirmed = time.monotonic() - HOUR
    cluster = SimpleNamespace(
        master_register=None,
        agent_changed=lambda *_: None,
        confirmed=time.monotonic() if engine_answers else loop.confirmed,
    )
    agents = Agents(loop, cluster, epoch)
    if not store_answers:
        store.commit = refuse
    saved = loop.saved.next
    context = SimpleNamespace(invocation_metadata=lambda: VERSION_METADATA, send_initial_metadata=AsyncMock())
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(part) for part in (loop.run(Mock(), print), agents.watch_leases())]
        if not engine_answers:
            await saved.wait()
        _, echo = await anext(agents._serve(from_agent(), context))
        for task in tasks:
            task.cancel()
    return -echo.sent


@pytest.mark.parametrize(
    ("store_answers", "engine_answers", "doubt"), [(True, False, 0), (False, True, 0), (False, False, HOUR)]
)
def test_either_the_store_or_the_engine_must_vouch_for_it(tmp_path, store_answers, engine_answers, doubt):
    with closing(SqliteStore(tmp_path / "state.db")) as store:
        assert asyncio.run(shortfall(store, store_answers, engine_answers)) == pytest.approx(doubt, abs=60)
