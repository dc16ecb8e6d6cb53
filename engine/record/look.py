"""What a preview shows. It is too large for a message, so the engine saves it where the client asks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine.record.curves import Curve, from_arrays, to_arrays

_READINGS = "readings"


@dataclass(frozen=True)
class Look:
    path: Path

    def curves(self) -> list[Curve]:
        with np.load(self.path, allow_pickle=False) as stored:
            return from_arrays(stored)

    def results(self) -> Iterator[dict[str, Any]]:
        """The columns of each result, as `Readings.to_arrays` gives them."""
        with np.load(self.path, allow_pickle=False) as stored:
            results: dict[str, dict[str, Any]] = {}
            for key in stored:
                if key.startswith(f"{_READINGS}/"):
                    _, number, name = key.split("/", 2)
                    results.setdefault(number, {})[name] = stored[key]
        yield from results.values()


def save_look(path: Path, curves: Sequence[Curve], results: Sequence[Mapping[str, Any]]) -> None:
    columns = {
        f"{_READINGS}/{k}/{name}": each for k, result in enumerate(results) for name, each in result.items()
    }
    with path.open("xb") as file:
        np.savez(file, **to_arrays(curves), **columns)
