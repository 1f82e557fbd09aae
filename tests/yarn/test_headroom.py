"""The capacity that a master derives from the scheduler's headroom."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from appmaster.engines.yarn import recent_minimum
from appmaster.engines.yarn.cluster_info import ClusterInfo
from appmaster.engines.yarn.containers import Containers
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.proto import yarn_pb2 as yarn
from tests.hadoop.support import until


@pytest.mark.parametrize(
    ("held_and_headroom", "capacities"),  # in cores, by the second of the answer
    [
        pytest.param({0: (5, 6), 0.02: (7, 6), 0.04: (7, 4)}, [11, 11, 11], id="a container counted twice"),
        pytest.param({0: (5, 6), 60: (7, 6), 61: (7, 4)}, [11, 11, 11], id="the same after a pause"),
        pytest.param({0: (0, 11), 1: (0, 20), 3: (0, 22), 4: (0, 20)}, [11, 11, 11, 20], id="a lasting rise"),
        pytest.param({0: (5, 1), 0.02: (6, 1), 0.04: (7, 1)}, [6, 7, 8], id="one step after another"),
        pytest.param({0: (5, 6), 1: (5, 0)}, [11, 5], id="a fall"),
    ],
)
def test_a_short_rise_of_more_than_one_step_is_ignored(monkeypatch, held_and_headroom, capacities):
    monkeypatch.setattr(recent_minimum, "time", SimpleNamespace(monotonic=iter(held_and_headroom).__next__))
    info = ClusterInfo(Configuration({}, "no file"), "", {})
    info.counts_only_memory = False
    found = [info.capacity({"cpus": held}, {"cpus": more}, []) for held, more in held_and_headroom.values()]
    assert [each.total["cpus"] for each in found] == capacities


async def test_a_released_container_stops_counting_though_its_end_is_never_reported():
    containers = Containers(Mock(), Mock(), Mock(), Mock())
    containers.take(yarn.Container(resource=yarn.Resource(memory=1024, virtual_cores=2)), 1)
    assert containers.total["cpus"] == 2
    containers.release(*containers.held)
    await until(lambda: containers.total["cpus"] == 0, timeout=30)
