"""A PEtab problem at its nominal values."""

import math
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError, SolveError
from engine.fit.posterior import Posterior
from engine.problem.petab.load import PetabProblem
from engine.problem.petab.priors import log_density


@dataclass(frozen=True, eq=False)
class AtNominal:
    """`log_prior` has each unknown's log-density. `simulations` are in the order of the measurements."""

    llh: float
    chi2: float
    log_prior: dict[str, float]
    simulations: Floats


def evaluate_nominal(petab: PetabProblem) -> AtNominal:
    problem = petab.problem
    if missing := [unknown.name for unknown in problem.unknowns if unknown.name not in petab.nominal]:
        raise InputError(f"{petab.files[0]}: the parameter table has no nominalValue for '{missing[0]}'.")
    found = Posterior(problem, problem.data).evaluate(petab.nominal)
    if found.doubt:
        raise SolveError(f"{petab.files[0]}: at the nominal values the solve fails: {found.doubt}.")
    if not math.isfinite(found.llh):
        raise SolveError(f"{petab.files[0]}: at the nominal values, {_fault(petab, found.simulations)}.")
    log_prior = {
        unknown.name: log_density(unknown, petab.nominal[unknown.name]) for unknown in problem.unknowns
    }
    return AtNominal(found.llh, found.chi2, log_prior, petab.in_measurement_order(found.simulations))


def _fault(petab: PetabProblem, simulations: Floats) -> str:
    curves = [measured.series for data_set in petab.problem.data for measured in data_set.measured]
    ends = np.cumsum([len(series.times) for series in curves])
    for series, values in zip(curves, np.split(simulations, ends), strict=False):
        place = f"'{series.observable}' in '{series.perturbation}'"
        if not np.isfinite(values).all():
            settles = series.protocol.preequilibrate or np.isinf(series.times).any()
            return f"{place} has no value: the solve failed{', or found no steady state' * bool(settles)}"
        if series.noise.scale != "linear" and values.min() <= 0:
            return f"{place} is {values.min():g}, but noise on a log scale needs a positive value"
    return "a noise formula has no positive value"
