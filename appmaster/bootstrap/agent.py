"""Starting an agent."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from appmaster.host.guard import Guard

if TYPE_CHECKING:
    from appmaster.bootstrap.master_locator import OpenRegister
    from appmaster.engines.agent_hooks import AgentHooks
    from appmaster.engines.watchdog import Watchdog, WatchedAgent
    from appmaster.link.agent_config import AgentConfig


def run(
    config_file: Path,
    watchdog: "Callable[[Path, WatchedAgent], Watchdog] | None" = None,
    open_register: "OpenRegister | None" = None,
    hooks: "Callable[[AgentConfig], AgentHooks] | None" = None,
    *,
    runs_in_image: bool = False,
) -> None:
    """Never returns. Call it before any thread starts."""
    guard = Guard()
    # Imported only now: a fork is cheap while the process is small, and safe while it has no threads.
    import asyncio

    from msgspec.structs import replace

    from appmaster.agent.service import Agent
    from appmaster.bootstrap.master_locator import MasterLocator
    from appmaster.host import logfile, tasks
    from appmaster.link.agent_config import AgentConfig

    async def serve() -> None:
        tasks.prepare_process(threads=4)
        config = replace(AgentConfig.read(config_file), runs_in_image=runs_in_image)
        agent = Agent(config, guard, MasterLocator(config, open_register), hooks(config) if hooks else None)
        guard.exit(await agent.run(watchdog and watchdog(config_file.parent, agent)))

    logfile.start()
    asyncio.new_event_loop().run_until_complete(serve())
