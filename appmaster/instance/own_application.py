"""An application as seen from one of its instances, which can reach the master but not the engine."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from msgspec import json

from appmaster.engines.engine import AppLocation
from appmaster.errors import UsageError
from appmaster.link.address import Address
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.store import Records


class OwnApplication:
    """An `AppHandle`."""

    engine = "unknown"

    def __init__(self) -> None:
        if "APPMASTER_MASTER_FILE" not in os.environ:
            raise UsageError("this works only inside an instance, and appmaster did not start this process")
        self._address_file = Path(os.environ["APPMASTER_MASTER_FILE"])
        self.id = self.name = os.environ["APPMASTER_APP_ID"]

    def locate(self) -> AppLocation:
        """Always reports the application as alive, since the calling process is part of it."""
        try:
            return AppLocation(alive=True, address=json.decode(self._address_file.read_bytes(), type=Address))
        except OSError as error:
            return AppLocation(alive=True, reason=f"cannot read {self._address_file}: {error.strerror}")

    def records(self) -> Records:
        return {}

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        return iter(())

    def outputs(self) -> NoReturn:
        raise UsageError("an instance reads outputs through its master")

    def local_path(self, workdir: str) -> None:
        return None
