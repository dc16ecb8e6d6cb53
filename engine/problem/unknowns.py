"""[parameters] and `population` become the unknowns and their priors."""

import fnmatch
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError
from engine.model.model import Model
from engine.problem.keys import is_glob, matching, under
from engine.problem.problem import Density, Population, Unknown
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.schema.unknowns import ParameterSpec

_TAIL_SIGMAS = 6  # where a log-normal prior is cut if its bounds leave a side open
_POPULATION_MARGIN = 100.0  # the factor by which bounds reach past a population's extremes


def build_unknowns(
    spec: CampaignSpec, model: Model, inherited: Sequence[Unknown], population: Population | None
) -> tuple[Unknown, ...]:
    """A PEtab problem's unknowns first, then those of [parameters], then a population's other columns."""
    unknowns = {unknown.name: unknown for unknown in inherited if unknown.name not in spec.known}
    columns = dict(zip(population.names, population.vectors.T, strict=True)) if population else {}
    with under("parameters"):
        for name, key in keys_by_name(spec, model, unknowns).items():
            with under(key):
                _check_name(name, model, spec.known)
                if (parameter := spec.parameters[key]).value is None:
                    unknowns[name] = build_unknown(name, parameter, unknowns.get(name), columns.get(name))
                else:
                    unknowns.pop(name, None)
    with under("population"):
        spreads = {f"sd_{name}" for name in spec.parameters} - {*model.symbols, *unknowns}
        for name, column in ((name, column) for name, column in columns.items() if name not in spreads):
            _check_name(name, model, spec.known)
            unknown = unknowns.get(name) or _spanning(name, column)
            _check_column(unknown, column)
            unknowns[name] = replace(unknown, density=None)
    with under("parameters"):
        if not unknowns and not any(parameter.between for parameter in spec.parameters.values()):
            raise InputError("there is nothing to learn: list at least one unknown, with its 'bounds'.")
        if len(unknowns) > limits.UNKNOWNS:
            raise InputError(f"{len(unknowns):,} unknowns are more than the limit of {limits.UNKNOWNS:,}.")
    return tuple(unknowns.values())


def keys_by_name(spec: CampaignSpec, model: Model, inherited: Collection[str]) -> dict[str, str]:
    """The key that speaks for each unknown: its own name, else the glob that spells out most of it."""
    claims: dict[str, list[str]] = {}
    candidates = [name for name in dict.fromkeys([*model.parameters, *inherited]) if name not in spec.known]
    for key in spec.parameters:
        for name in _matches(key, candidates, model.compartments) if is_glob(key) else [key]:
            claims.setdefault(name, []).append(key)
    return {name: name if name in rivals else _most_exact(name, rivals) for name, rivals in claims.items()}


def _matches(glob: str, parameters: Sequence[str], compartments: Sequence[str]) -> list[str]:
    """Compartments count only where no parameter matches, so that "*" leaves them known."""
    pool = parameters if fnmatch.filter(parameters, glob) else [*parameters, *compartments]
    return matching(glob, pool, "a parameter of the model")


def _most_exact(name: str, globs: list[str]) -> str:
    def exactness(glob: str) -> tuple[int, bool]:
        return len(glob) - glob.count("*") - glob.count("?"), "*" not in glob

    best, *others = sorted(globs, key=exactness, reverse=True)
    if others and exactness(others[0]) == exactness(best):
        raise InputError(f"both {best!r} and {others[0]!r} match {name!r}: give it a line of its own.")
    return best


def _check_name(name: str, model: Model, known: Mapping[str, float]) -> None:
    if name in known:
        raise InputError(f"{name!r} is in [known] too.")
    if name in model.rules:
        raise InputError(f"{name!r} is computed by a rule of the model, so it cannot be an unknown.")
    if name == "time" and name not in model.symbols:
        raise InputError("'time' cannot be an unknown.")


def build_unknown(
    name: str, spec: ParameterSpec, inherited: Unknown | None = None, column: Floats | None = None
) -> Unknown:
    if spec.median is not None and spec.log10_sd is not None:
        unknown = _log_normal(name, spec.median, spec.log10_sd, spec.bounds or (0, math.inf))
    elif spec.bounds:
        lower, upper = spec.bounds
        unknown = Unknown(name, lower, upper, log=lower > 0)
    elif inherited:
        unknown = inherited
    elif column is not None:
        unknown = _spanning(name, column)
    else:
        raise InputError("the key 'bounds' is missing.")
    return replace(unknown, per_result=spec.per == "result")


def _log_normal(name: str, median: float, log10_sd: float, bounds: Sequence[float]) -> Unknown:
    reach = 10 ** (_TAIL_SIGMAS * log10_sd)
    lower = bounds[0] or median / reach
    upper = bounds[1] if math.isfinite(bounds[1]) else median * reach
    density = Density("norm", loc=math.log10(median), scale=log10_sd, of_log10=True)
    return Unknown(name, lower, upper, log=True, density=density)


def _spanning(name: str, column: Floats) -> Unknown:
    """Bounds well outside a population, which only samples its prior."""
    low, high = float(column.min()), float(column.max())
    if low > 0:
        return Unknown(name, low / _POPULATION_MARGIN, high * _POPULATION_MARGIN, log=True)
    margin = high - low or abs(low) or 1.0
    return Unknown(name, low - margin if low < 0 else 0.0, high + margin, log=False)


def _check_column(unknown: Unknown, column: Floats) -> None:
    if unknown.per_result:
        raise InputError(f"{unknown.name!r} is new for each result, so a population cannot be its prior.")
    for member in np.flatnonzero((column < unknown.lower) | (column > unknown.upper)):
        raise InputError(
            f"member {member + 1} has {unknown.name} = {column[member]:g}, "
            f"outside its bounds [{unknown.lower:g}, {unknown.upper:g}]."
        )
