"""The shipped files in a working directory: putting them there, changing their version and tidying up.

Of what the instance wrote, only an earlier attempt's outputs are deleted. Beside a working directory W are:

    W.given            what was put into it
    R.given            the same, for all of the runnable R's directories that were removed as empty
    W.kept/BUNDLE/     the instance's own versions of files that another bundle has replaced
    .bundles/BUNDLE    the digests of a bundle's files, which outlast the bundle
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from appmaster.errors import RefusedError
from appmaster.host.file_pieces import Piece, matching_paths, read_paths
from appmaster.host.files import remove_tree, write_atomically

_STAMP = ".given"

_FOLDER = "folder"
Listing = dict[str, str]  # each path in a bundle -> its signature; parents come first


class Given(NamedTuple):
    bundle: str = ""
    templates: tuple[str, ...] = ()
    tidied: tuple[str, ...] = ()  # unchanged copies that were deleted after the last attempt
    source: str = ""  # the bundle's folder


def was_given_files(workdir: str) -> bool:
    return os.access(f"{workdir}{_STAMP}", os.F_OK)


def provide(workdir: Path, bundles: Path, bundle: str, templates: set[str]) -> None:
    """Update the working directory to this bundle, replacing only files whose shipped contents changed."""
    earlier, source = _read_stamp(workdir), bundles / bundle
    if not earlier.tidied and not os.listdir(workdir):
        earlier = Given()
    wanted = Given(bundle, tuple(sorted(templates)), source=str(source))
    if earlier == wanted:
        return
    if bundle and not source.is_dir():
        raise RefusedError(f"its files are gone from {source}: ship them again with `update` or `resume`")
    for target in set(earlier.templates) - templates:
        with suppress(OSError):  # it is gone, or something else is in its place
            (workdir / target).unlink()
            _remove_empty_parents(workdir, target)
    old, new = (_listing(workdir.parent, bundles, name) for name in (earlier.bundle, bundle))
    for path in reversed(old):
        if old[path] != new.get(path):
            _retire(workdir, path, old[path], _kept(workdir, earlier.bundle), replaced=path in new)
    missing = set(earlier.tidied)
    for path, signature in new.items():
        if signature != old.get(path) or (path in missing and not os.path.lexists(workdir / path)):
            _install(workdir, source, path, signature, _kept(workdir, earlier.bundle))
    if earlier.bundle != bundle:
        _restore(workdir, _kept(workdir, bundle), old, new, _kept(workdir, earlier.bundle))
    write_atomically(_stamp(workdir), _encode(wanted))


def tidy(workdir: Path, bundles: Path) -> None:
    """Delete the copies that are still as shipped, or a job would keep one set for each index."""
    given = _read_stamp(workdir)
    listing = _listing(workdir.parent, bundles, given.bundle)
    unchanged = [path for path, signature in listing.items() if _is_as_shipped(workdir, path, signature)]
    # Write the stamp first, or the next attempt would think that the instance deleted these files.
    write_atomically(_stamp(workdir), _encode(given._replace(tidied=tuple(unchanged))))
    for path in reversed(unchanged):
        with suppress(OSError):  # a folder that holds more
            (os.rmdir if listing[path] == _FOLDER else os.unlink)(workdir / path)


def note_removed(workdir: str) -> None:
    """Its stamp becomes the runnable's, or a job would leave one for each index."""
    if was_given_files(workdir):
        with suppress(OSError):
            _stamp(Path(workdir)).replace(_stamp(Path(workdir).with_suffix("")))


def read_matching(workdir: Path, patterns: Sequence[str]) -> Iterator[Piece]:
    """A copy that was tidied away is read from its bundle."""

    def pieces_in(root: Path) -> Iterator[Piece]:
        return read_paths(root, (path for each in patterns for path in matching_paths(root, each)))

    yield from pieces_in(workdir)
    given = _read_stamp(workdir if workdir.exists() else workdir.with_suffix(""))
    if tidied := {path for path in given.tidied if not os.path.lexists(workdir / path)}:
        for piece in pieces_in(Path(given.source)):
            path = Path(os.fsdecode(piece.path))
            if not tidied.isdisjoint(map(str, (path, *path.parents))):
                yield piece


def remove(workdir: Path, paths: Iterable[str]) -> None:
    """Delete files and folders, following no link. `provide` puts the shipped ones among them back."""
    given = _read_stamp(workdir)
    doomed = {
        path for path in paths if os.path.realpath((workdir / path).parent) == str((workdir / path).parent)
    }
    shipped = _listing(workdir.parent, Path(given.source).parent, given.bundle)
    if gone := [each for each in shipped if not doomed.isdisjoint(map(str, (each, *Path(each).parents)))]:
        write_atomically(_stamp(workdir), _encode(given._replace(tidied=(*given.tidied, *gone))))
    for path in doomed:
        remove_tree(workdir / path)


def discard(workdir: Path) -> list[Path]:
    """Rename the working directory away. Returns the paths to delete, which may take long."""
    _stamp(workdir).unlink(missing_ok=True)
    doomed = []
    for path in (workdir, _kept(workdir, "").parent):
        with suppress(FileNotFoundError):
            doomed.append(path.rename(workdir.with_name(f".{os.urandom(6).hex()}.discarded")))
    return doomed


def _retire(workdir: Path, path: str, signature: str, kept: Path, *, replaced: bool) -> None:
    copy = workdir / path
    drop_byte_code(copy)
    if _is_as_shipped(workdir, path, signature):
        with suppress(OSError):  # a folder that holds more
            (os.rmdir if signature == _FOLDER else os.unlink)(copy)
    elif not replaced and copy.is_file():
        # The instance changed this file, so keep it. The hard link lets a rollback restore it.
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.link(copy, kept / path, follow_symlinks=False)


def _install(workdir: Path, source: Path, path: str, signature: str, kept: Path) -> None:
    copy = workdir / path
    if _is_as_shipped(workdir, path, signature):
        return
    _set_aside(workdir, path, kept)
    if signature == _FOLDER:
        copy.mkdir(parents=True)
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    drop_byte_code(copy)
    if (source / path).is_symlink():
        copy.symlink_to(os.readlink(source / path))
        return
    try:
        shutil.copyfile(source / path, copy)
        copy.chmod(stat.S_IMODE((source / path).stat().st_mode) | stat.S_IWUSR)
    except OSError:
        copy.unlink(missing_ok=True)  # a partial copy would look like the instance's own file
        raise


def _restore(workdir: Path, kept: Path, old: Listing, new: Listing, kept_of_old: Path) -> None:
    """Put back what the instance had written while it last ran with this bundle."""
    for parent, _, names in os.walk(kept):
        for own in (Path(parent, name) for name in names):
            path = str(own.relative_to(kept))
            if old.get(path) == new.get(path):
                continue  # the working directory has a newer version
            with suppress(OSError):  # a file is where its folder was, so it stays kept
                if path in new and _is_as_shipped(workdir, path, new[path]):
                    (workdir / path).unlink()
                _set_aside(workdir, path, kept_of_old)
                (workdir / path).parent.mkdir(parents=True, exist_ok=True)
                own.rename(workdir / path)


def _set_aside(workdir: Path, path: str, kept: Path) -> None:
    if os.path.lexists(workdir / path):
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        remove_tree(kept / path)
        (workdir / path).rename(kept / path)


def _is_as_shipped(workdir: Path, path: str, signature: str) -> bool:
    copy = workdir / path
    try:
        # Through a link that the instance made, the path could lead to somebody else's file.
        if "/" in path and os.path.realpath(copy.parent) != str(copy.parent):
            return False
        return signature.startswith(_signature_prefix(copy)) and _signature(copy) == signature
    except OSError:
        return False


def _signature_prefix(path: Path) -> str:
    """The start of a file's signature, which needs only metadata."""
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    if stat.S_ISLNK(status.st_mode):
        return f"link {os.readlink(path)}"
    if not stat.S_ISREG(status.st_mode):
        return "special"
    return f"{'program' if status.st_mode & stat.S_IXUSR else 'file'} {status.st_size} "


def _signature(path: Path) -> str:
    if not (outline := _signature_prefix(path)).startswith(("file", "program")):
        return outline
    with path.open("rb") as file:
        return outline + hashlib.file_digest(file, "sha256").hexdigest()[:32]


@lru_cache(maxsize=16)
def _listing(work: Path, bundles: Path, bundle: str) -> Listing:
    if not bundle:
        return {}
    saved, source = work / ".bundles" / bundle, bundles / bundle
    with suppress(OSError, ValueError):
        return dict(json.loads(saved.read_bytes()))
    listing = {str(path.relative_to(source)): _signature(path) for path in sorted(source.rglob("*"))}
    if source.is_dir():
        saved.parent.mkdir(exist_ok=True)
        write_atomically(saved, _encode(listing))
    return listing


def _read_stamp(workdir: Path) -> Given:
    try:
        return msgspec.convert(json.loads(_stamp(workdir).read_bytes()), Given)
    except (OSError, ValueError):  # a power cut may leave the stamp and the copies empty
        return Given()


def _encode(value: object) -> bytes:
    return json.dumps(value).encode()  # unlike msgspec, it takes names that are not UTF-8


def _stamp(workdir: Path) -> Path:
    return Path(f"{workdir}{_STAMP}")


def _kept(workdir: Path, bundle: str) -> Path:
    return Path(f"{workdir}.kept", bundle or "none")


def _remove_empty_parents(workdir: Path, path: str) -> None:
    for parent in Path(path).parents[:-1]:
        (workdir / parent).rmdir()


def drop_byte_code(source: Path) -> None:
    """Delete cached byte code: Python misses a change that keeps a file's size and mtime second."""
    if source.suffix == ".py":
        remove_tree(source.with_name("__pycache__"))
