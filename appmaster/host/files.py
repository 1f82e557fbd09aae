"""Writing, deleting and reading files that other processes use too."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appmaster.errors import NotFoundError, RefusedError, UsageError


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, durable: bool = False) -> None:
    """A reader sees the old content or the new, never a part. If `durable`, also after a power cut."""
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
        if durable:
            sync_folder(path.parent)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_tree(path: Path) -> None:
    """Delete a file or a folder, read-only parts included. Links are not followed."""
    import shutil  # slow to import, and most commands never need it

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with suppress(PermissionError):  # another user's folder may still be removable
                    folder.chmod(0o700)
    shutil.rmtree(path)


def open_inside(workdir: Path, path: str) -> BinaryIO:
    """Open a regular file for reading, unless `path` or a link on the way leads out of `workdir`."""
    if not path or "\0" in path:
        raise UsageError(f"{path!r} is not a path")
    root = workdir.resolve()
    outside = UsageError(f"{path} is outside the working directory: only files inside it can be fetched")
    if not Path(os.path.realpath(root / path)).is_relative_to(root):
        raise outside
    try:
        handle = os.open(root / path, os.O_PATH)
        try:
            # Check the opened file too: the instance may have swapped a link since the check above.
            opened = Path(f"/proc/self/fd/{handle}")
            if not opened.readlink().is_relative_to(root):
                raise outside
            if not stat.S_ISREG(os.fstat(handle).st_mode):
                raise UsageError(f"{path} is not a regular file: name one file")
            return opened.open("rb")
        finally:
            os.close(handle)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"there is no file {path} in {workdir}") from None
    except OSError as error:
        raise RefusedError(f"cannot read {path}: {error.strerror}") from None
