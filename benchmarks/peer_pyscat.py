"""pyscat's scatter search on pyPESTO, with AMICI's gradients and fides."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import petab.v1
import pypesto
import pyscat
from pypesto.objective import AggregatedObjective
from pypesto.petab import PetabImporter

from benchmarks.peer_amici import compiled_model
from benchmarks.petab_data import Published

_RTOLS = [10.0**-power for power in range(3, 9)]
_UNNOTICED = 0.02  # of the log-likelihood: the error that our own search allows itself


class _Over(BaseException):
    """Not an Exception, which the optimisers would take for one failed start."""


class _Watched(AggregatedObjective):
    """Ends the search at the very evaluation that reaches the goal or passes the deadline."""

    def __init__(self, objective: Any, exact: Callable[[Any], float], goal: float, deadline: float) -> None:
        super().__init__([objective], x_names=objective.x_names)
        self.exact, self.goal, self.deadline, self.best = exact, goal, deadline, math.inf

    def __deepcopy__(self, memo: Any = None) -> "_Watched":
        return self

    def call_unprocessed(self, x: Any, *arguments: Any, **options: Any) -> Any:
        answer = super().call_unprocessed(x, *arguments, **options)
        found = answer.get("fval", math.inf)
        self.best = min(self.best, self.exact(x) if found <= self.goal else found)
        if self.best <= self.goal or time.monotonic() > self.deadline:
            raise _Over
        return answer


class Pyscat:
    """`hidden` is the problem's YAML file, without its nominal values."""

    def __init__(self, problem: Published, hidden: Path) -> None:
        self._importer = PetabImporter(petab.v1.Problem.from_yaml(hidden), validate_petab=False)
        self._model = compiled_model(problem.yaml)
        published = np.array(petab.v1.Problem.from_yaml(problem.yaml).x_nominal_scaled)
        self._exact = self._objective_at(_RTOLS[-1])
        nllh = self._exact(published)
        self.is_right = problem.agrees(-nllh)
        candidates = map(self._objective_at, _RTOLS)
        self._objective = next((c for c in candidates if abs(c(published) - nllh) < _UNNOTICED), self._exact)

    def _objective_at(self, rtol: float) -> Any:
        objective = self._importer.create_objective_creator().create_objective(self._model)
        objective.amici_solver.set_relative_tolerance(rtol)
        objective.amici_solver.set_absolute_tolerance(rtol / 100)
        return objective

    def fit(self, seed: int, goal: float, seconds: float) -> float:
        """The best negative log-likelihood found. The settings are pyscat's own for a single worker."""
        np.random.seed(seed)  # noqa: NPY002 (pyPESTO draws from the global generator)
        watched = _Watched(self._objective, self._exact, goal, time.monotonic() + seconds)
        problem: pypesto.Problem = self._importer.create_problem(watched)
        local = pyscat.SacessFidesFactory(fides_kwargs={"verbose": logging.CRITICAL})
        (settings,) = pyscat.get_default_ess_options(1, problem.dim, local)
        with suppress(_Over):
            pyscat.ESSOptimizer(max_walltime_s=seconds, **settings).minimize(problem)
        return watched.best
