"""What one fit concludes, in the form that a run stores."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.record.reports import Diagnostics, FitProgress, Misfit
from engine.solve.runs import Accuracy

_ARRAYS = ("members", "weights", "optima")
_ABOUT = (
    "log_evidence",
    "log_evidence_error",
    "diagnostics",
    "noise",
    "fit",
    "misfits",
    "notes",
    "fingerprints",
)


def _no_progress() -> FitProgress:
    return FitProgress(thread_errors=[], evaluations=0, members=0, planned_members=0, acceptance=0.0)


@dataclass(frozen=True, eq=False)
class Belief:
    """One model's posterior. Vectors are natural values, in the order of `names`.

    Any first few `members` are a fair sample, and their `weights` are equal. `optima` are local optima, the
    best first. Only a belief that was sampled has the evidence and the diagnostics.
    """

    names: tuple[str, ...]
    members: Floats
    weights: Floats
    optima: Floats
    estimate: Floats  # the members' mean if that passes the λ test, else the nearest point that does
    accuracy: Accuracy
    log_evidence: float | None = None
    log_evidence_error: float | None = None  # its Monte Carlo standard error
    diagnostics: Diagnostics | None = None
    noise: dict[str, Any] = field(default_factory=dict)  # as the fit settled it; empty is as stated
    fit: FitProgress = field(default_factory=_no_progress)
    misfits: list[Misfit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)  # of the data sets

    @property
    def best_fit(self) -> Floats:
        return self.optima[0]

    @classmethod
    def of_members(cls, names: Sequence[str], members: Floats, accuracy: Accuracy) -> Belief:
        """Members that were not fitted. The first stands for the best fit and the estimate."""
        weights = np.full(len(members), 1 / len(members))
        return cls(tuple(names), members, weights, members[:1], members[0], accuracy)

    of_one_mode = of_members

    @property
    def temperature(self) -> float:
        return float(self.noise.get("temperature", 1.0))

    @property
    def member_modes(self) -> Ints:
        return np.zeros(len(self.members), np.int64)

    @property
    def peaks(self) -> Floats:
        return self.optima[:1]

    def to_arrays(self) -> dict[str, Any]:
        about = {"accuracy": vars(self.accuracy), **{key: getattr(self, key) for key in _ABOUT}}
        arrays = {name: getattr(self, name) for name in (*_ARRAYS, "estimate")}
        return {"names": np.array(self.names, str), "about": np.array(json.dumps(about)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Belief:
        """All but the names, members, weights, optima and accuracy may be absent."""
        if "about" not in arrays:
            accuracy = Accuracy(**json.loads(str(arrays["rest"]))[0])
            return cls.of_members(arrays["names"].tolist(), arrays["members"], accuracy)
        about = json.loads(str(arrays["about"]))
        return cls(
            names=tuple(arrays["names"].tolist()),
            estimate=arrays["estimate"] if "estimate" in arrays else arrays["optima"][0],
            accuracy=Accuracy(**about["accuracy"]),
            **{name: arrays[name] for name in _ARRAYS},
            **{key: about[key] for key in _ABOUT if key in about},
        )
