"""With no volume, the logs of a pod that ends are kept in a Secret, which its agent hands to the master."""

import io
import threading
import zipfile
from base64 import b64decode
from collections.abc import Iterator

from appmaster.engines.kubernetes.api import CONFLICT, Api, ignoring
from appmaster.engines.kubernetes.objects import new_object
from appmaster.engines.kubernetes.settings import RUNNABLE, Root, label_value
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.link.logs import read_fetched

MOST_BYTES, MOST_PODS = 32 << 20, 200  # of one application; the oldest go first
_COMPONENT, _BYTES = "logs", "appmaster/bytes"


class SavedLogs:
    def __init__(self, api: Api, root: Root) -> None:
        self._api, self._root = api, root
        self._lock = threading.Lock()
        self._sizes: dict[str, int] | None = None  # by Secret, the oldest first

    def save(self, pod: str, runnable: str, packed: bytes) -> None:
        """A later call for the same pod replaces the earlier one's logs."""
        name = f"{pod}-logs"
        metadata = self._root.metadata(name, _COMPONENT, {RUNNABLE: label_value(runnable)})
        metadata["annotations"] = {_BYTES: str(len(packed))}
        secret = new_object("Secret", metadata, data={"logs.zip": packed})
        self._make_room(name, len(packed))
        with ignoring(CONFLICT):
            self._api.create(secret)
            return
        self._api.replace(secret)

    def read(self, query: LogQuery) -> Iterator[LogChunk]:
        labels = self._root.selector(_COMPONENT)
        if query.target.runnable:
            labels[RUNNABLE] = label_value(query.target.runnable)
        for secret in sorted(
            self._api.find("Secret", labels), key=lambda each: each["metadata"]["creationTimestamp"]
        ):
            with zipfile.ZipFile(io.BytesIO(b64decode(secret["data"]["logs.zip"]))) as archive:
                sizes = {each.filename: each.file_size for each in archive.infolist()}
                yield from read_fetched(sizes, archive.read, query)

    def _make_room(self, name: str, size: int) -> None:
        with self._lock:
            if self._sizes is None:
                found = self._api.find("Secret", self._root.selector(_COMPONENT), only_metadata=True)
                by_age = sorted(
                    (each["metadata"] for each in found), key=lambda each: each["creationTimestamp"]
                )
                self._sizes = {each["name"]: int(each["annotations"][_BYTES]) for each in by_age}
            self._sizes[name] = size
            while len(self._sizes) > MOST_PODS or sum(self._sizes.values()) > MOST_BYTES:
                self._api.delete("Secret", oldest := next(iter(self._sizes)))
                del self._sizes[oldest]
