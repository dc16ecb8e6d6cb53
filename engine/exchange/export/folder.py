"""Writes an export's files, and knows an earlier export's from the user's own by their checksums."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from engine.errors import InputError
from engine.files import placed, read_bytes

YAML = "problem.yaml"
_MARK = b"# Written by eden export, which replaces only files that still have these SHA-256 sums:\n"
_SUM = re.compile(rb"^# ([0-9a-f]{64})  (\w+\.\w+)\n", re.MULTILINE)


def write_folder(folder: Path, files: Mapping[str, str], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a directory.")
    earlier = _earlier_export(folder)
    present = [name for name in files if os.path.lexists(folder / name)]
    for name in (name for name in present if name not in earlier):
        raise InputError(
            f"{folder / name} exists already, and is not as an earlier export wrote it. "
            "Name another directory, or move that file away."
        )
    if present and not overwrite:
        raise InputError(f"{folder} holds an earlier export. Name another directory, or add --force.")

    contents = {name: text.encode() for name, text in files.items()}
    sums = "".join(f"# {_checksum(content)}  {name}\n" for name, content in contents.items())
    listing = contents.pop(YAML) + _MARK + sums.encode()
    folder.mkdir(parents=True, exist_ok=True)
    # The listing goes last and comes first, so that it vouches for whatever an interruption leaves.
    for name in sorted(earlier, key=YAML.__eq__):
        (folder / name).unlink()
    for name, content in {YAML: listing, **contents}.items():
        (folder / name).write_bytes(content)


def _earlier_export(folder: Path) -> set[str]:
    """The files that an export wrote here, and that nobody has changed since."""
    listing, _, sums = (_content(folder / YAML) or b"").partition(_MARK)
    if _SUM.sub(b"", sums):
        return set()
    listed = {name.decode(): checksum.decode() for checksum, name in _SUM.findall(sums)}
    contents = {name: listing if name == YAML else _content(folder / name) for name in listed}
    return {name for name, content in contents.items() if content and _checksum(content) == listed[name]}


def _content(path: Path) -> bytes | None:
    with placed(str(path)):
        return read_bytes(path) if path.is_file() else None


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
