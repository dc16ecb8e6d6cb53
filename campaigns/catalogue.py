"""The bundled campaigns by name. Each is a folder here that holds a `campaign.toml`."""

import tomllib
from pathlib import Path

from engine.errors import InputError, nearest

_FILE = "campaign.toml"


def _files() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(Path(__file__).parent.glob(f"*/{_FILE}"))}


def names() -> list[str]:
    return list(_files())


def titles() -> dict[str, str]:
    return {name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in _files().items()}


def locate(name_or_path: str | Path) -> Path:
    """The user's own file, else the bundled campaign of that name, else a folder's `campaign.toml`."""
    path, bundled = Path(name_or_path), _files()
    for candidate in (path, bundled.get(str(name_or_path)), path / _FILE):
        if candidate and candidate.is_file():
            return candidate
    raise InputError(
        f"{name_or_path}: there is no such campaign file, and the bundled campaigns are "
        f"{', '.join(bundled)}.{nearest(str(name_or_path), bundled)}"
    )
