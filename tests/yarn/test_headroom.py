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
    ("cores_by_second", "capacities"),
    [
        pytest.param({0: 11, 0.02: 13, 0.04: 11}, [11, 11, 11], id="a container counted twice"),
        pytest.param({0: 11, 60: 13, 61: 11}, [11, 11, 11], id="the same after a pause"),
        pytest.param({0: 11, 1: 20, 3: 22, 4: 20}, [11, 11, 11, 20], id="a rise that lasts"),
        pytest.param({0: 11, 1: 5}, [11, 5], id="a fall"),
    ],
)
def test_only_a_lasting_rise_counts(monkeypatch, cores_by_second, capacities):
    clock = SimpleNamespace(monotonic=iter(cores_by_second).__next__)
    monkeypatch.setattr(recent_minimum, "time", clock)
    info = ClusterInfo(Configuration({}, "no file"), "", {})
    info.counts_only_memory = False
    found = [info.capacity({"cpus": cores}, []).total["cpus"] for cores in cores_by_second.values()]
    assert found == capacities


async def test_a_released_container_stops_counting_though_its_end_is_never_reported():
    containers = Containers(Mock(), Mock(), Mock(), Mock())
    containers.take(yarn.Container(resource=yarn.Resource(memory=1024, virtual_cores=2)), 1)
    assert containers.total["cpus"] == 2
    containers.release(*containers.held)
    await until(lambda: containers.total["cpus"] == 0, timeout=30)
