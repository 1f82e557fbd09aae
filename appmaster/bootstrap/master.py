"""Starting a master."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from appmaster.engines.allocator import Allocator
from appmaster.engines.manifest import Manifest, read_manifest
from appmaster.host import logfile, tasks
from appmaster.master.process import MasterProcess


def run(manifest_file: Path, connect: Callable[[Manifest, Path], Allocator]) -> NoReturn:
    async def serve() -> NoReturn:
        try:
            tasks.prepare_process(threads=3)
            manifest = read_manifest(manifest_file)
            await MasterProcess(manifest, connect(manifest, manifest_file.parent)).run()
        except Exception as error:
            tasks.die(error)
        # All that matters is saved. An orderly shutdown could wait for ever on a store or a peer that hangs.
        os._exit(0)

    logfile.start()
    asyncio.run(serve())
