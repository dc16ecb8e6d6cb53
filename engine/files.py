"""Reading a user's file. A refusal gives the cause alone, and `placed` says where."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from engine import limits
from engine.errors import InputError

CHAIN_SUFFIXES = (".csv", ".tsv", ".xlsx")
PETAB_SUFFIXES = (".yaml", ".yml")


@contextmanager
def placed(description: str) -> Iterator[None]:
    """Puts the place in front of a refusal's cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{description}: {error}") from None


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError("there is no such file.")
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(f"it is larger than the limit of {limits.FILE_BYTES // 2**20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


def decode(content: bytes) -> str:
    """A byte that is not valid becomes U+FFFD, which does no harm in a remark."""
    text, _ = webencodings.decode(content, "utf-8")
    if "\0" in text:
        raise InputError("it is not a text file. Save it as text in UTF-8, or a table as xlsx.")
    return text


def read_text(path: Path) -> str:
    return decode(read_bytes(path)).replace("\r\n", "\n").replace("\r", "\n")


def locate(reference: str, referrer: Path) -> Path:
    """The file that another file names. It is only ever on this machine."""
    if re.match(r"[A-Za-z][\w+.-]+:|//", reference):
        raise InputError(f"'{reference}' is an address, and nothing is fetched. Give a file's path instead.")
    return Path(os.path.normpath(referrer.parent / reference))
