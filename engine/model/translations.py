"""An Antimony file's SBML, kept beside it for machines that have no antimony package."""

import hashlib
from pathlib import Path

from engine.errors import InputError
from engine.files import read_text


def translation_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.xml")


def stamp(path: Path) -> str:
    """A translation's last line, which ties it to the text that it was made from."""
    checksum = hashlib.sha256(read_text(path).encode()).hexdigest()
    return f"<!-- Translated from the Antimony text with the SHA-256 {checksum} -->\n"


def stored_translation(path: Path) -> tuple[str, tuple[Path, ...]]:
    """The SBML, and the file that it is in."""
    stored = translation_path(path)
    if stored.is_file() and (text := read_text(stored)).endswith(stamp(path)):
        return text, (stored,)
    raise InputError(
        "reading Antimony needs the package 'antimony', which is not installed: it has no build for Linux on "
        "Arm. Give the model as SBML (.xml), which that package can write on another machine."
    )
