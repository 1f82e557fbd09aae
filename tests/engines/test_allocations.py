"""The pool's calls wait for a save, and the world moves on meanwhile."""

import asyncio
from unittest.mock import Mock, call

from appmaster.core.effects import CancelRequest
from appmaster.core.types import Cause
from appmaster.engines.allocator import Allocation, AllocationEnded, AllocationGranted
from appmaster.master.allocations import Allocations
from tests.engines.test_pool import request


def calls_before_and_after_the_save(*inputs):
    async def play():
        loop, cluster, unsaved = Mock(now=0.0), Mock(grows=True), []
        loop.app.running.containers, loop.after_save = {}, unsaved.append
        allocations = Allocations(loop, cluster, cluster.agents)
        for each in inputs:
            allocations.handle(each)
            allocations.flush()
        before = list(cluster.mock_calls)
        cluster.reset_mock()
        for step in unsaved:
            step()
        return before, cluster.mock_calls

    return asyncio.run(play())


def test_a_cancel_goes_at_once_and_again_behind_its_request():
    before, after = calls_before_and_after_the_save(request(1), CancelRequest(1))
    assert before == [call.cancel(1)]
    assert after == [call.request(request(1)), call.cancel(1)]


def test_an_allocation_that_is_granted_anew_is_not_released():
    grant = AllocationGranted(Allocation("a", "n0", {"memory": 8}))
    end = AllocationEnded("a", Cause.AGENT_LOST, "")
    assert calls_before_and_after_the_save(grant, end) == ([], [call.agents.dismiss("a"), call.release("a")])
    assert calls_before_and_after_the_save(grant, end, grant) == ([], [])
