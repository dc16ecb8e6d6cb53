"""A dataclass of integers and arrays, handed to a kernel as one array."""

from dataclasses import fields
from types import SimpleNamespace
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernel.memory import Buffer, buffer_at
from engine.kernel.values import FLOAT, INT

_ELEMENTS: dict[Any, Any] = {Floats: (np.float64, FLOAT), Ints: (np.int64, INT)}


class Packed:
    """`words` holds each integer, and the address of each array. It is valid while this object lives."""

    def __init__(self, table: Any) -> None:
        self._arrays = {
            field.name: np.ascontiguousarray(getattr(table, field.name), _ELEMENTS[field.type][0])
            for field in fields(table)
            if field.type is not int
        }
        values = vars(table) | {name: array.ctypes.data for name, array in self._arrays.items()}
        self.words = np.array([values[field.name] for field in fields(table)], np.int64)
        self.address: int = self.words.ctypes.data


def unpack(kind: type, words: Buffer) -> Any:
    """In a kernel: the same fields, as Values and Buffers."""
    return SimpleNamespace(
        **{
            field.name: words[k] if field.type is int else buffer_at(words[k], _ELEMENTS[field.type][1])
            for k, field in enumerate(fields(kind))
        }
    )
