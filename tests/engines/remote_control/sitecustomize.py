"""Loaded into a test's masters and agents. In place of the master, the test then drives the allocator."""

import asyncio
import os
import socket
import sys
from multiprocessing.connection import Client
from pathlib import Path


class RemoteControl:
    """Makes each call that the test sends, and sends back its result and whatever the allocator posts."""

    def __init__(self, manifest, allocator):
        self._allocator = allocator
        self._test = Client(f"\0{os.environ['REMOTE_CONTROL']}")
        self._listener = socket.create_server(("127.0.0.1", 0))  # agents dial it, and get no answer

    async def run(self):
        from appmaster.core.records import decode
        from appmaster.engines.allocator import Startup
        from appmaster.link.address import Address
        from appmaster.spec.model import Spec

        allocator, send = self._allocator, self._test.send
        store, epoch, records = allocator.take_over()
        spec = decode(records["spec"], Spec)
        send((os.getpid(), epoch, spec, allocator.grows))
        address = Address(
            f"127.0.0.1:{self._listener.getsockname()[1]}", allocator.master_host(spec).key_file
        )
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

    def run_agent(*arguments, run=agent.run, **keywords):
        Path(os.environ["REMOTE_CONTROL_AGENTS"], str(os.getpid())).touch()
        run(*arguments, **keywords)

    agent.run = run_agent
    if "appmaster.agent" not in sys.orig_argv:
        import appmaster.master.process

        appmaster.master.process.MasterProcess = RemoteControl
