"""Files within one directory. No name or link leads out of it, and it may be moved while it is open."""

import errno
import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.errors import InputError

DRAFT = ".draft-"  # begins the name of a file that is still being written
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


def _sync_directory(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems have no such call. Their server makes a new name durable by itself.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = os.open(path, _DIRECTORY)
        weakref.finalize(self, os.close, self._root)

    @property
    def location(self) -> Path:
        """Where it is now, if the system tells."""
        link = Path(f"/proc/self/fd/{self._root}")
        return link.resolve() if link.exists() else self.path

    def require_ours(self) -> None:
        if os.fstat(self._root).st_uid != os.geteuid():
            raise InputError(f"{self.path} belongs to another user. Copy it to continue it yourself.")

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        with self._parent(name, create=False) as (parent, leaf):
            # Without O_NONBLOCK a named pipe in a file's place would hang us.
            descriptor = os.open(leaf, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise InputError(f"{self.path / name} is not an ordinary file.")
        return descriptor

    def still_names(self, name: str, descriptor: int) -> bool:
        """Whether the name still leads to this open file."""
        try:
            with self._parent(name, create=False) as (parent, leaf):
                named = os.stat(leaf, dir_fd=parent, follow_symlinks=False)
            return os.path.samestat(named, os.fstat(descriptor))
        except FileNotFoundError:
            return False

    def read(self, name: str, start: int = 0) -> bytes:
        with os.fdopen(self.open(name), "rb") as file:
            file.seek(start)
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        """All or nothing, and on the disk when this returns."""
        with self._parent(name, create=True) as (parent, leaf):
            draft = DRAFT + os.urandom(8).hex()
            try:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with os.fdopen(os.open(draft, flags, 0o600, dir_fd=parent), "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(draft, leaf, src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=parent)
            _sync_directory(parent)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._parent(name, create=False) as (parent, leaf):
            os.unlink(leaf, dir_fd=parent)

    def copy_in(self, source: Path, name: str) -> None:
        for file in sorted(source.rglob("*")):
            if file.is_file():
                self.write(f"{name}/{file.relative_to(source).as_posix()}", file.read_bytes())

    def subfolder(self, name: str) -> Path:
        """A path for code that opens files itself, checked to hold only ordinary files."""
        with self._parent(f"{name}/file", create=False) as (folder, _):
            for _, folders, files, within in os.fwalk(dir_fd=folder):
                for entry in folders + files:
                    mode = os.stat(entry, dir_fd=within, follow_symlinks=False).st_mode
                    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                        raise InputError(
                            f"{self.path / name} holds '{entry}', which is not an ordinary file."
                        )
        return self.location / name

    @contextmanager
    def _parent(self, name: str, create: bool) -> Iterator[tuple[int, str]]:
        *folders, leaf = parts = name.split("/")
        if {"", ".", ".."} & set(parts):
            raise InputError(f"{self.path} names a file outside itself: {name!r}.")
        opened = [self._root]
        try:
            for folder in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(folder, 0o700, dir_fd=opened[-1])
                        _sync_directory(opened[-1])
                opened.append(os.open(folder, _DIRECTORY | os.O_NOFOLLOW, dir_fd=opened[-1]))
            yield opened[-1], leaf
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR):
                raise InputError(
                    f"{self.path / name} is reached by a link, which a run may not hold."
                ) from None
            error.filename = str(self.path / name)
            raise
        finally:
            for descriptor in opened[1:]:
                os.close(descriptor)
