"""The files that a model is made of. They are only ever on this machine."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine import limits
from engine.errors import InputError


@contextmanager
def placed(description: str) -> Iterator[None]:
    """Puts the place in front of a refusal's cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{description}: {error}") from None


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(f"it is larger than the limit of {limits.FILE_BYTES // 2**20} MiB")
        text = path.read_text("utf-8-sig", errors="replace")  # names are ASCII, so only remarks can suffer
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None
    if "\0" in text:
        raise InputError("it is not text in UTF-8. Save it with that encoding")
    return text


def locate(reference: str, referrer: Path) -> Path:
    """The file that another file names."""
    if re.match(r"[A-Za-z][\w+.-]+:|//", reference):
        raise InputError(f"'{reference}' is an address, and nothing is fetched. Give a file's path instead")
    return Path(os.path.normpath(referrer.parent / reference))
