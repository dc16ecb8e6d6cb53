"""Where an engine's socket lies: in a directory that only its user can enter."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError
from engine.record.folder import Folder
from engine.record.lock import LOCK

_PATH_BYTES = 103  # the shortest limit on a socket's path among Unix systems


def new_address(folder: Folder) -> Path:
    import tempfile

    for base in (tempfile.gettempdir(), "/tmp"):
        path = Path(base, f"eden-{os.geteuid()}", _name(folder))
        if len(os.fsencode(path)) <= _PATH_BYTES:
            with suppress(FileExistsError):
                path.parent.mkdir(0o700)
            if _is_private(path.parent):
                return path
    raise InputError(f"{path.parent} is not yours alone. Set TMPDIR to a short path of your own.")


def is_genuine(path: Path, folder: Folder) -> bool:
    """A run's files could name any socket. Only the one that our own engine would bind is used."""
    return path.name == _name(folder) and _is_private(path.parent)


def _name(folder: Folder) -> str:
    """After the lock file, so that a moved run keeps its socket and a copy gets its own."""
    descriptor = folder.open(LOCK)
    identity = os.fstat(descriptor)
    os.close(descriptor)
    return f"{identity.st_dev:x}-{identity.st_ino:x}.sock"


def _is_private(directory: Path) -> bool:
    try:
        found = directory.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077
