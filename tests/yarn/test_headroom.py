"""The capacity that a master derives from the scheduler's headroom."""

from types import SimpleNamespace

import pytest

from appmaster.engines.yarn import recent_minimum
from appmaster.engines.yarn.cluster_info import ClusterInfo
from appmaster.hadoop.config import Configuration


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
