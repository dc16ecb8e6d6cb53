"""Machine code on disk, by content. It will be run, so only what this user alone could write is read."""

import dataclasses
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from engine.model.expr import Expr, walk

MOST_FILES = 4_000


def fingerprint(content: Any) -> str:
    """A digest of numbers, text, arrays and formulas, and of tuples, lists and dataclasses of them."""
    roots: list[Expr] = []

    def plain(item: Any) -> Any:
        if isinstance(item, Expr):
            roots.append(item)
            return ...
        if isinstance(item, tuple | list):
            return [plain(part) for part in item]
        if isinstance(item, np.ndarray | np.generic):
            return item.dtype.str, item.shape, item.tobytes()
        if dataclasses.is_dataclass(item):
            return type(item).__name__, [plain(getattr(item, f.name)) for f in dataclasses.fields(item)]
        if isinstance(item, str | bytes | int | float | None):
            return item
        raise TypeError(f"a kernel cannot depend on a {type(item).__name__}")

    outline = plain(content)
    place = {node: index for index, node in enumerate(walk(roots))}
    graph = [(node.op, node.name, node.value, [place[arg] for arg in node.args]) for node in place]
    return hashlib.sha256(repr((outline, graph, [place[root] for root in roots])).encode()).hexdigest()


def folder() -> Path:
    base = os.environ.get("EDEN_CACHE_DIR") or platformdirs.user_cache_dir("eden-plus")
    return Path(base) / f"kernels-{os.getuid()}"


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """None if the entry is missing, damaged or not to be trusted."""
    with suppress(OSError):
        if _is_private(folder().stat()):
            with (folder() / key).open("rb") as file:
                if _is_private(os.fstat(file.fileno())):
                    seal, content = file.read(32), file.read()
                    return content if seal == _seal(key, content) else None
    return None


def write(key: str, content: bytes) -> None:
    """Failing to store an entry only costs compiling it again."""
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder().stat()):
            with tempfile.NamedTemporaryFile(dir=folder(), delete=False) as file:
                file.write(_seal(key, content) + content)
            Path(file.name).replace(folder() / key)
            _drop_oldest()


def _drop_oldest() -> None:
    entries = list(os.scandir(folder()))
    if len(entries) > MOST_FILES:
        for entry in sorted(entries, key=lambda entry: entry.stat().st_atime)[: len(entries) // 2]:
            Path(entry).unlink(missing_ok=True)
