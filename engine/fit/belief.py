"""What one fit concludes, in the form that a run stores."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.record.reports import Diagnostics, FitProgress
from engine.solve.runs import Accuracy

_ARRAYS = ("members", "weights", "optima")
_OPTIONAL = ("seen", "subjects")
_ABOUT = ("nllh", "log_evidence", "log_evidence_error", "diagnostics", "modes", "noise", "fit", "notes")


@dataclass(frozen=True)
class Lineage:
    """What the next fit needs to start from this one."""

    chains: list[int]  # that each member is from
    fingerprints: list[str]  # of the data sets
    costs: list[float]  # of the first few members
    seconds: float  # of counted work


def _no_progress() -> FitProgress:
    return FitProgress(thread_errors=[], evaluations=0, members=0, planned_members=0, acceptance=0.0)


@dataclass(frozen=True, eq=False)
class Belief:
    """One model's posterior. Vectors are natural values, in the order of `names`.

    Any first few `members` are a fair sample, and their `weights` are equal. `optima` are the best fit and
    then other local optima. Only a belief that was sampled has the evidence and the diagnostics.
    """

    names: tuple[str, ...]
    members: Floats
    weights: Floats
    optima: Floats
    estimate: Floats  # the members' mean if that passes the λ test, else the nearest point that does
    accuracy: Accuracy
    nllh: float | None = None  # at the best fit
    log_evidence: float | None = None
    log_evidence_error: float | None = None  # its Monte Carlo standard error
    diagnostics: Diagnostics | None = None
    modes: int = 1  # groups of members with empty space between them
    seen: Floats | None = None  # if it has not converged: the least and the greatest values that may fit
    noise: dict[str, Any] = field(default_factory=dict)  # for `Posterior.allowing`; empty is as stated
    fit: FitProgress = field(default_factory=_no_progress)
    notes: list[str] = field(default_factory=list)
    lineage: Lineage | None = None
    subjects: Floats | None = None  # [variation, member, subject]: subjects' own values in the first members

    @property
    def best_fit(self) -> Floats:
        return self.optima[0]

    @property
    def is_unconverged(self) -> bool:
        """Chains that have not mixed may have seen only a corner of the posterior."""
        return self.diagnostics is not None and not self.diagnostics["converged"]

    @classmethod
    def of_members(cls, names: Sequence[str], members: Floats, accuracy: Accuracy) -> Belief:
        """Members that were not fitted. The first stands for the best fit and the estimate."""
        weights = np.full(len(members), 1 / len(members))
        return cls(tuple(names), members, weights, members[:1], members[0], accuracy)

    def to_arrays(self) -> dict[str, Any]:
        about = {"accuracy": vars(self.accuracy), **{key: getattr(self, key) for key in _ABOUT}}
        about["lineage"] = self.lineage and vars(self.lineage)
        arrays = {name: getattr(self, name) for name in (*_ARRAYS, "estimate")}
        arrays |= {name: getattr(self, name) for name in _OPTIONAL if getattr(self, name) is not None}
        return {"names": np.array(self.names, str), "about": np.array(json.dumps(about)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Belief:
        """All but the names, members, weights, optima and accuracy may be absent."""
        about = json.loads(str(arrays["about"]))
        return cls(
            names=tuple(arrays["names"].tolist()),
            estimate=arrays["estimate"] if "estimate" in arrays else arrays["optima"][0],
            accuracy=Accuracy(**about["accuracy"]),
            seen=arrays.get("seen"),
            subjects=arrays.get("subjects"),
            lineage=Lineage(**about["lineage"]) if about.get("lineage") else None,
            **{name: arrays[name] for name in _ARRAYS},
            **{key: about[key] for key in _ABOUT if key in about},
        )
