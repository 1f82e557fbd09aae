"""What a master learns of CapacityScheduler's nodes and queues."""

import pytest

from appmaster.engines.yarn.cluster_info import ClusterInfo
from appmaster.engines.yarn.sizes import MIB
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.identity import log_in
from tests.hadoop.support import until
from tests.yarn.support import HOSTS

pytestmark = pytest.mark.hadoop
MASTER_MIB = 512


async def look(queue="default", label=""):
    config = Configuration.load()
    info = ClusterInfo(config, label, {"memory": MASTER_MIB * MIB, "cpus": 1})
    return info, sorted(node.host for node in await info.look(log_in(config), queue, {}))


@pytest.mark.parametrize(
    ("queue", "memory", "cores"),
    [("default", 12288, 192), ("urgent", 4055, 63)],  # the last has a weight
)
async def test_the_queues_guarantee_counts_while_there_is_no_headroom(cluster, queue, memory, cores):
    info, _ = await look(queue)
    assert info.capacity({}, {}, []).total == {"memory": (memory - MASTER_MIB) * MIB}
    info.counts_only_memory = False
    assert info.capacity({}, {}, []).total["cpus"] == cores - 1
    plenty = {"memory": 20_000 * MIB, "cpus": 300, "gpus": 8}
    await until(lambda: info.capacity({}, plenty, []).total == plenty)


@pytest.mark.parametrize("exclusive", [True, False])
async def test_a_node_with_an_exclusive_label_is_only_for_those_who_name_it(whole_cluster, exclusive):
    labelled, plain = HOSTS

    async def has_the_label():
        return (await look(label="special"))[1] == [labelled]

    with whole_cluster.labelled(labelled, "special", exclusive=exclusive):
        await until(has_the_label)
        assert (await look())[1] == ([plain] if exclusive else HOSTS)
