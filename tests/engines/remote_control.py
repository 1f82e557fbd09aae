"""The `sitecustomize` of a test's masters and agents. The test then drives the allocator itself."""

import asyncio
import os
import socket
import sys
from multiprocessing.connection import Client
from pathlib import Path

FOLDER = Path(__file__).parent


class RemoteControl:
    """Makes each call that the test sends, and sends back its result and whatever the allocator posts."""

    def __init__(self, manifest, allocator):
        self._allocator = allocator
        # Through a descriptor, since the path of a socket must be short.
        self._test = Client(f"/proc/self/fd/{os.open(FOLDER, os.O_PATH)}/control")
        self._listener = socket.create_server(("127.0.0.1", 0))  # agents dial it, and get no answer

    async def run(self):
        from appmaster.core.records import decode
        from appmaster.engines.allocator import Startup
        from appmaster.link.address import Address
        from appmaster.spec.model import Spec

        allocator, send = self._allocator, self._test.send
        store, epoch, records = allocator.take_over()
        spec = decode(records["spec"], Spec)
        host = allocator.master_host(spec)
        send(({"host": host.host, "pid": os.getpid()}, epoch, spec, allocator.grows))
        address = Address(f"127.0.0.1:{self._listener.getsockname()[1]}", host.key_file)
        while True:
            name, *arguments = await asyncio.to_thread(self._test.recv)
            if name == "start":
                arguments = [
                    Startup(
                        spec, epoch, address, "", *arguments, send, lambda *item: store.commit(dict([item]))
                    )
                ]
            if asyncio.iscoroutine(result := getattr(allocator, name)(*arguments)):
                await result
            send("done")
            if name == "finish":
                return


if any(word.startswith("appmaster.bootstrap") for word in sys.orig_argv):
    from appmaster.bootstrap import agent

    def run_agent(config_file, *arguments, run=agent.run, **keywords):
        from appmaster.link.agent_config import AgentConfig

        (FOLDER / "agents" / f"{os.getpid()} {AgentConfig.read(config_file).id}").touch()
        run(config_file, *arguments, **keywords)

    agent.run = run_agent
    if "appmaster.agent" not in sys.orig_argv:
        import appmaster.master.process

        appmaster.master.process.MasterProcess = RemoteControl
