"""A user's applications on a cluster, so that every machine of theirs finds them and a name is live once.

Each start or resume adds a listing under the key `NAME.N`, with the private files that it takes to drive the
application. Another home adopts a listing as an entry of its own. Only one submitter can create the next N.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Protocol

from msgspec import DecodeError, Struct, json, msgpack

from appmaster.core.types import AppState
from appmaster.engines import registry
from appmaster.errors import AppmasterError, RefusedError, StateLostError
from appmaster.host import home
from appmaster.host.files import write_atomically

if TYPE_CHECKING:
    from appmaster.engines.engine import Deployment

_SOURCE = "catalog.json"  # in an entry's folder
_SUCCESSOR = "successor"  # in an entry's folder: the id under which it was resumed
_LONGEST_SUBMISSION = 10.0  # seconds from a listing until the cluster knows the application
Warn = Callable[[str], None]


class Catalog(Protocol):
    """Bytes by key, which only the user can read. Keys have up to 80 of `[A-Za-z0-9_.-]`. Calls block."""

    @property
    def location(self) -> str:
        """For messages, and to tell two catalogs apart."""

    def read(self, prefix: str) -> dict[str, bytes]:
        """All whose keys start so, including every one that was created before the call."""

    def create(self, key: str, data: bytes) -> bool:
        """False, with nothing changed, if the key exists."""

    def delete(self, key: str) -> None:
        """Safe to repeat."""


class _Listing(Struct, frozen=True):
    id: str
    name: str
    number: int
    submitted: float  # of the entry, in seconds since 1970
    listed: float
    files: dict[str, bytes]

    @property
    def key(self) -> str:
        return f"{self.name}.{self.number}"


class _Source(Struct, frozen=True):
    """The listing that an entry's files agree with."""

    location: str = ""
    number: int = 0


def synchronize(engine: str, catalog: Catalog, name: str = "") -> None:
    """Bring this home up to date with the catalog: for one name, or for all."""
    # Look at the home first, or an application that is listed in between would pass for a pruned one.
    ours = [each for each in home.list_entries() if each.engine == engine and name in ("", each.name)]
    ours = [each for each in ours if _source(each).location == catalog.location]
    listed = {listing.id: listing for listing in _read(catalog, name)}
    for listing in listed.values():
        _adopt(engine, catalog, listing)
    for entry in ours:
        if entry.id not in listed and _is_pruned(entry):
            home.delete_entry(entry)


def refuse_second(engine: str, catalog: Catalog | None, name: str, remedy: str, warn: Warn) -> None:
    if catalog:
        _refuse_live(engine, catalog, _read(catalog, name), remedy, warn)


@contextmanager
def claim(deployment: "Deployment", remedy: str, warn: Warn) -> Iterator[None]:
    """List the application, which the block submits. Raises if another of its name is live.

    A submitter lists itself and then looks for live ones, and it submits and then looks for later listings.
    So of any two, at least one sees the other.
    """
    if not (catalog := deployment.catalog()):
        yield
        return
    entry, known = deployment.entry, _source(deployment.entry).number
    files = {name: (entry.folder / name).read_bytes() for name in deployment.shared_files}
    while True:
        earlier = _read(catalog, entry.name)
        if any(each.id == entry.id and each.number > known for each in earlier):
            raise _already_running(entry.name, entry.id, remedy)  # another home has just resumed it
        number = earlier[-1].number + 1 if earlier else 1
        own = _Listing(entry.id, entry.name, number, entry.submitted, time.time(), files)
        others = [each for each in earlier if each.id != entry.id]
        _refuse_live(entry.engine, catalog, others[-1:], remedy, warn)
        if catalog.create(own.key, msgpack.encode(own)):
            break
    try:
        _refuse_live(entry.engine, catalog, others, remedy, warn)
        write_atomically(entry.folder / _SOURCE, json.encode(_Source(catalog.location, number)))
        yield
        if later := [each for each in _read(catalog, entry.name) if each.number > number]:
            raise _already_running(entry.name, later[-1].id, remedy)
    except BaseException:
        with suppress(AppmasterError):
            catalog.delete(own.key)
        raise


def delete(deployment: "Deployment") -> None:
    """Delete an ended application, and then its listings."""
    catalog = None
    with suppress(StateLostError):  # with no manifest, it was never listed
        catalog = deployment.catalog()
    keys = (
        [each.key for each in _read(catalog, deployment.name) if each.id == deployment.id] if catalog else []
    )
    deployment.delete()
    if catalog:
        for key in (*keys, _successor_key(deployment)):
            catalog.delete(key)


def successor_of(deployment: "Deployment") -> str:
    """The id under which it was resumed, from any home; empty if it was not."""
    with suppress(FileNotFoundError):
        return (deployment.entry.folder / _SUCCESSOR).read_text()
    catalog, key = deployment.catalog(), _successor_key(deployment)
    return catalog.read(key).get(key, b"").decode() if catalog else ""


def note_successor(deployment: "Deployment", id: str) -> None:
    write_atomically(deployment.entry.folder / _SUCCESSOR, id.encode(), durable=True)
    if catalog := deployment.catalog():
        catalog.create(_successor_key(deployment), id.encode())


def _successor_key(deployment: "Deployment") -> str:
    import hashlib  # slow to import, and most commands never need it

    return f"{hashlib.sha256(deployment.id.encode()).hexdigest()[:32]}.successor"


def _read(catalog: Catalog, name: str) -> list[_Listing]:
    """The lowest number first."""
    found = catalog.read(name and f"{name}.")
    listings = (_decode(catalog, key, found) for key in found if re.search(r"\.\d+$", key))
    return sorted(listings, key=lambda listing: listing.number)


def _decode(catalog: Catalog, key: str, found: Mapping[str, bytes]) -> _Listing:
    with suppress(DecodeError):
        listing = msgpack.decode(found[key], type=_Listing)
        if listing.key == key and all(
            re.fullmatch(r"[\w-][\w.-]*", each) for each in (listing.id, *listing.files)
        ):
            return listing
    raise StateLostError(f"{key} in {catalog.location} is damaged: delete it")


def _adopt(engine: str, catalog: Catalog, listing: _Listing) -> home.Entry:
    files = listing.files | {_SOURCE: json.encode(_Source(catalog.location, listing.number))}
    entry = home.adopt_entry(listing.id, listing.name, engine, listing.submitted, files)
    if 0 < _source(entry).number < listing.number:  # another home has resumed it under the same id
        for name, content in files.items():
            write_atomically(entry.folder / name, content)
    return entry


def _source(entry: home.Entry) -> _Source:
    with suppress(OSError, DecodeError):
        return json.decode((entry.folder / _SOURCE).read_bytes(), type=_Source)
    return _Source()


def _is_pruned(entry: home.Entry) -> bool:
    """A catalog that was deleted by hand must not cost this home the key to an application."""
    deployment = registry.create(entry.engine).attach(entry)
    with suppress(AppmasterError):
        if not deployment.locate().alive:
            try:
                with closing(deployment.store()) as store:
                    store.read()
            except StateLostError:
                return True
    return False


def _refuse_live(engine: str, catalog: Catalog, listings: list[_Listing], remedy: str, warn: Warn) -> None:
    for listing in reversed({each.id: each for each in listings}.values()):
        deployment = registry.create(engine).attach(_adopt(engine, catalog, listing))
        try:
            is_live = _is_live(deployment, listing)
        except AppmasterError as error:
            warn(f"cannot tell whether {listing.id} ({listing.name}) still runs: {error}")
            return
        if is_live:
            raise _already_running(listing.name, listing.id, remedy)


def _is_live(deployment: "Deployment", listing: _Listing) -> bool:
    """The cluster does not know an application that another machine is just submitting, so wait for that."""
    age = abs(time.time() - listing.listed)
    deadline = time.monotonic() + _LONGEST_SUBMISSION - age
    while (where := deployment.locate()).state is AppState.LOST and time.monotonic() < deadline:
        time.sleep(0.5)
    return where.alive


def _already_running(name: str, id: str, remedy: str) -> RefusedError:
    return RefusedError(f"{name} is already running, as {id}: {remedy}")
