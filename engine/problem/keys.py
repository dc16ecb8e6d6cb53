"""Saying where in a campaign file a fault is."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from engine.errors import InputError, nearest

Key = str | int


class KeyFault(InputError):
    """A refusal that knows its place in the file."""

    def __init__(self, keys: tuple[Key, ...], cause: str) -> None:
        place = "".join(_spell(key) for key in keys).removeprefix(".")
        super().__init__(f"{place}: {cause}" if keys else cause)
        self.keys, self.cause = keys, cause


def _spell(key: Key) -> str:
    if isinstance(key, int):
        return f"[{key + 1}]"
    return f".{key}" if re.fullmatch(r"[\w-]+", key) else f".{json.dumps(key, ensure_ascii=False)}"


@contextmanager
def under(*keys: Key) -> Iterator[None]:
    """Places any refusal raised inside under these keys."""
    try:
        yield
    except KeyFault as fault:
        raise KeyFault((*keys, *fault.keys), fault.cause) from None
    except InputError as error:
        raise KeyFault(keys, str(error)) from None


def require(name: str, known: Collection[str], what: str) -> str:
    if name not in known:
        raise InputError(f"{name!r} is not {what}.{nearest(name, known)}")
    return name


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matching(pattern: str, known: Collection[str], what: str) -> list[str]:
    """The names that a name or glob stands for: at least one."""
    if pattern in known or not is_glob(pattern):
        return [require(pattern, known, what)]
    found = [name for name in known if fnmatchcase(name, pattern)]
    if not found:
        raise InputError(f"{pattern!r} matches nothing that is {what}.{nearest(pattern, known)}")
    return found
