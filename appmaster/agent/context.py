"""What one agent's attempts share."""

import asyncio
import os
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from appmaster.agent.apptainer import Apptainer
from appmaster.agent.eviction import Eviction
from appmaster.agent.loop import Turns
from appmaster.agent.output import LogFolder
from appmaster.agent.probes import ProbeLoads
from appmaster.agent.spare_folders import SpareFolders
from appmaster.agent.trees import Trees
from appmaster.agent.usage import Sampler
from appmaster.agent.workspace import HostSettings
from appmaster.core.effects import Launch
from appmaster.core.types import Ports
from appmaster.errors import RefusedError
from appmaster.host import ports, workdirs
from appmaster.host.files import remove_tree
from appmaster.host.tasks import background
from appmaster.link.agent_config import AgentConfig
from appmaster.spec.model import Runnable

if TYPE_CHECKING:
    from appmaster.discovery.registry import Registry

_DISCOVERY_TIMEOUT = 2.0


class AgentContext:
    def __init__(self, config: AgentConfig) -> None:
        self.config = config
        self.settings = HostSettings(config)
        self.trees = Trees(f"{config.app_id}/{config.id}/", (self.settings.work, self.settings.job_work))
        self.apptainer = Apptainer(self.trees, f"{self.settings.work}/.images", self.settings.environment)
        self.scratch = Scratch(config.home)
        self.spare_folders = SpareFolders(config.id)
        self.sampler = Sampler(self.trees)
        self.probe_loads = ProbeLoads()
        self.ports = ReservedPorts(config)
        self.endpoints = Endpoints(config)
        self.spawning = Turns()
        self.eviction = Eviction()
        logs = Path(config.logs).absolute()
        with suppress(OSError):  # output is then dropped and counted
            logs.mkdir(parents=True, exist_ok=True)
        self.logs = LogFolder(logs)


class Scratch:
    """Folders that are deleted when their containers are released, so that the next index finds nothing."""

    def __init__(self, home: str) -> None:
        self.folders: dict[str, Path] = {}  # working directories, by container
        self._home = Path(home).absolute() if home else None
        if self._home:
            self._home.mkdir(exist_ok=True)

    def vacate(self, container: str) -> None:
        if folder := self.folders.pop(container, None):
            with suppress(OSError):  # leftovers are removed when the agent ends
                background(asyncio.to_thread(_remove_all, workdirs.discard(folder)))
        if self._home:
            with suppress(OSError):
                if os.listdir(self._home):
                    background(asyncio.to_thread(_remove_all, workdirs.discard(self._home)))
            with suppress(OSError):
                self._home.mkdir(exist_ok=True)


def _remove_all(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            remove_tree(path)


class ReservedPorts:
    """A picked port belongs to the container, and so outlasts a restart. A fixed one is the attempt's."""

    def __init__(self, config: AgentConfig) -> None:
        self._ports = ports.Ports(config.host, config.port_range)
        self._picked: dict[str, dict[str, ports.Reservation]] = {}
        self._fixed: dict[int, list[ports.Reservation]] = {}

    @property
    def containers(self) -> tuple[str, ...]:
        return tuple(self._picked)

    def assign(self, launch: Launch, runnable: Runnable) -> Ports:
        return {
            name: self._claim(launch.serial, name, number) if number else self._pick(launch, name)
            for name, number in runnable.ports.items()
        }

    def end_attempt(self, serial: int) -> None:
        for reservation in self._fixed.pop(serial, ()):
            reservation.release()

    def vacate(self, container: str) -> None:
        for reservation in self._picked.pop(container, {}).values():
            reservation.release()

    def _claim(self, serial: int, name: str, port: int) -> int:
        if not (reservation := self._ports.claim(port)):
            raise RefusedError(f"port {port} ({name}) is taken: free it, or choose another")
        self._fixed.setdefault(serial, []).append(reservation)
        return port

    def _pick(self, launch: Launch, name: str) -> int:
        held = self._picked.setdefault(launch.container, {})
        if name in held and not ports.is_free(held[name].port):
            held.pop(name).release()  # an unrelated process now listens on the port
        if name not in held:
            held[name] = self._ports.pick(launch.ports.get(name, 0))
        return held[name].port


class Endpoints:
    """Publishes ports in discovery, if configured. Connects to ZooKeeper on the first port to publish."""

    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._registry: Registry | None = None
        self._published: set[int] = set()
        self._postponed: dict[int, tuple[str, Ports]] = {}
        self._latest: Future[None] | None = None

    def covers(self, ports: Ports) -> bool:
        return bool(ports and self._config.discovery)

    def publish(self, serial: int, runnable: str, ports: Ports) -> None:
        """With no ports, the attempt leaves discovery."""
        self._postponed.pop(serial, None)
        if not (discovery := self._config.discovery) or not (ports or serial in self._published):
            return
        if self._registry is None:
            from appmaster.discovery.registry import Registry

            try:
                self._registry = Registry(discovery.access, discovery.path, self._config.host)
            except RuntimeError:  # no thread can be started now
                self._postponed[serial] = runnable, ports
                asyncio.get_running_loop().call_later(1.0, self._try_again, serial)
                return
        if ports:
            self._published.add(serial)
        else:
            self._published.remove(serial)
        services = {f"{runnable}.{name}": port for name, port in ports.items()}
        self._latest = self._registry.publish(f"{self._config.app_id}-{serial}", services)

    def _try_again(self, serial: int) -> None:
        if serial in self._postponed:
            self.publish(serial, *self._postponed[serial])

    async def flush(self) -> None:
        """Wait until ZooKeeper knows of all that was published, but never for long."""
        if self._latest and not self._latest.done():
            await asyncio.wait([asyncio.wrap_future(self._latest)], timeout=_DISCOVERY_TIMEOUT)

    def close(self) -> None:
        if self._registry:
            self._registry.close(_DISCOVERY_TIMEOUT / 2)
