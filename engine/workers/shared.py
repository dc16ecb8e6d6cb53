"""Remembers the objects that tasks share, for as long as the caller holds them."""

import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Packed = TypeVar("Packed")


class _Held:
    """A weak reference of sorts to a tuple, list or dict, which cannot have a real one."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def references(self) -> int:
        return sys.getrefcount(self.value)

    def __call__(self) -> "_Held | None":
        return self if self.references() > _ONLY_OURS else None


_ONLY_OURS = _Held(object()).references()


class Registry:
    """Numbers objects by identity. Unlike an `id`, a number is never used again."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[int, Callable[[], Any]]] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def share(self, objects: tuple[Any, ...]) -> "Shared":
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if entry[1]() is not None}
            by_number = [(self._number(value), value) for value in objects]
            return Shared(by_number, frozenset(number for number, _ in self._entries.values()))

    def _number(self, value: Any) -> int:
        if id(value) not in self._entries:
            reference = weakref.ref(value) if type(value).__weakrefoffset__ else _Held(value)
            self._entries[id(value)] = (next(self._numbers), reference)
        return self._entries[id(value)][0]


class Shared:
    """The shared objects of one map. Each is packed at most once, and only if a worker lacks it."""

    def __init__(self, by_number: list[tuple[int, Any]], alive: frozenset[int]) -> None:
        self.numbers = [number for number, _ in by_number]
        self.alive = alive  # of this map and earlier ones: workers may forget all others
        self._objects = dict(by_number)
        self._packed: dict[int, Any] = {}
        self._lock = threading.Lock()

    def packed(self, number: int, pack: Callable[[Any], Packed]) -> Packed:
        with self._lock:
            if number not in self._packed:
                self._packed[number] = pack(self._objects[number])
            return self._packed[number]
