"""Runs inside an agent that hears no master: it reads the masters' record, and has a dead master replaced.

By default YARN takes ten minutes to notice that a master's host is gone, which is as long as the `lease`.
"""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, json

from appmaster.engines.yarn import layout
from appmaster.errors import AppmasterError
from appmaster.link.agent_config import ZooKeeperPath
from appmaster.link.master_record import MasterRecord
from appmaster.spec.model import Spec
from appmaster.store.journal import Version
from appmaster.store.zookeeper_register import ZooKeeperRegister

if TYPE_CHECKING:
    from appmaster.hadoop.config import Configuration

log = logging.getLogger(__name__)
# Of Hadoop's settings.
_NEEDED = ("yarn.resourcemanager.", "ipc.", "hadoop.rpc.protection", "hadoop.security.authentication")
_SHORTEST_SILENCE = 12.0  # seconds; a live master may take 10 to find another ZooKeeper server


class Replacement(Struct, frozen=True):
    """What it takes to ask the ResourceManager for another master."""

    application: str
    user: str
    hadoop: dict[str, str]
    after: float  # seconds in which the master has reached neither this agent nor ZooKeeper


class WatchSettings(Struct, frozen=True):
    node: ZooKeeperPath
    replacement: Replacement | None


class MasterWatch(ZooKeeperRegister):
    def __init__(self, settings: WatchSettings) -> None:
        super().__init__(settings.node.access, settings.node.path)
        self._replacement = settings.replacement
        self._seen = b""  # in every read since `_since`
        self._since = self._last_read = 0.0

    def read_head(self) -> tuple[bytes, Version | None]:
        seen, self._seen = self._seen, b""  # an outage of ZooKeeper is not the master's silence
        head, version = super().read_head()
        now, replacement = time.monotonic(), self._replacement
        if head != seen or not replacement or now - self._last_read > replacement.after:
            self._since = now
        elif head and now - self._since > replacement.after:
            self._since = now
            target = json.decode(head, type=MasterRecord).target
            # A ResourceManager that does not answer must not hold up the reads, which keep the lease.
            with suppress(RuntimeError):
                threading.Thread(target=_replace, args=(replacement, target), daemon=True).start()
        self._seen, self._last_read = head, now
        return head, version


def _replace(replacement: Replacement, target: str) -> None:
    from appmaster.hadoop.config import Configuration
    from appmaster.hadoop.identity import User, uses_kerberos
    from appmaster.hadoop.ids import parse_application
    from appmaster.hadoop.proto.security_pb2 import Token
    from appmaster.hadoop.resource_manager import ResourceManager

    async def fail_if_current() -> None:
        config = Configuration(replacement.hadoop, "the submitter's Hadoop configuration")
        token = Token.FromString(Path(layout.MANAGER_TOKEN).read_bytes()) if uses_kerberos(config) else None
        with ResourceManager(config, token or User(replacement.user)) as manager:
            report = await manager.report(parse_application(replacement.application))
            if f"{report.host}:{report.rpc_port}" == target:
                log.warning("the master at %s is silent, so YARN is asked for another", target)
                await manager.fail_attempt(report.currentApplicationAttemptId)

    try:
        asyncio.run(fail_if_current())
    except (AppmasterError, OSError, RuntimeError) as error:
        log.warning("YARN cannot be asked for another master: %s", error)


def replacement_for(id: str, user: str, config: "Configuration", spec: Spec) -> Replacement | None:
    """None if YARN would start no other master."""
    from appmaster.engines.yarn.section import section_of

    hadoop = {key: value for key, value in config.for_clients().items() if key.startswith(_NEEDED)}
    site_limit = hadoop.get("yarn.resourcemanager.am.max-attempts", "").strip()
    if site_limit == "1" or section_of(spec).master.attempts == 1:
        return None
    return Replacement(id, user, hadoop, max(spec.node_timeout / 5, _SHORTEST_SILENCE))
