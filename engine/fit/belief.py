"""What one fit concludes, in the form that a run stores."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.record.reports import FitProgress, Misfit
from engine.solve.runs import Accuracy

_ARRAYS = ("members", "member_modes", "peaks", "weights", "optima")


@dataclass(frozen=True, eq=False)
class Belief:
    """Vectors are natural values, in the order of `names`. Any first few members are a fair sample.

    `peaks` and `weights` describe the modes, the heaviest first. `optima` are local optima, the best first.
    """

    names: tuple[str, ...]
    members: Floats
    member_modes: Ints
    peaks: Floats
    weights: Floats
    optima: Floats
    accuracy: Accuracy
    temperature: float
    fit: FitProgress
    misfits: list[Misfit]
    notes: list[str]
    fingerprints: list[str]  # of the data sets

    @classmethod
    def of_one_mode(cls, names: Sequence[str], members: Floats, accuracy: Accuracy) -> Belief:
        """Members that were not fitted."""
        count, modes = len(members), np.zeros(len(members), np.int64)
        fit = FitProgress(
            thread_errors=[], evaluations=0, members=count, planned_members=count, acceptance=0.0
        )
        return cls(
            tuple(names), members, modes, members[:1], np.ones(1), members[:1], accuracy, 1.0, fit, [], [], []
        )

    def to_arrays(self) -> dict[str, Any]:
        rest = [vars(self.accuracy), self.temperature, self.fit, self.misfits, self.notes, self.fingerprints]
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return {"names": np.array(self.names, str), "rest": np.array(json.dumps(rest)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Belief:
        accuracy, temperature, fit, misfits, notes, fingerprints = json.loads(str(arrays["rest"]))
        return cls(
            names=tuple(arrays["names"].tolist()),
            accuracy=Accuracy(**accuracy),
            temperature=temperature,
            fit=fit,
            misfits=misfits,
            notes=notes,
            fingerprints=fingerprints,
            **{name: arrays[name] for name in _ARRAYS},
        )
