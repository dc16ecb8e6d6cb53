"""The parameter table: which values are known, and the unknowns with their priors."""

from dataclasses import dataclass, replace

from petab.v1 import C as V1
from petab.v2 import C as V2

from engine import limits
from engine.errors import InputError
from engine.problem.petab import priors
from engine.problem.petab.files import Files
from engine.problem.petab.rows import Row, by_identifier, read_rows
from engine.problem.problem import Unknown

_ESTIMATE = {"1": True, "true": True, "1.0": True, "0": False, "false": False, "0.0": False}


@dataclass(frozen=True)
class Parameters:
    """`nominal` has every known parameter, and those unknowns that have a nominal value."""

    rows: dict[str, Row]
    nominal: dict[str, float]
    unknowns: tuple[Unknown, ...]


def read_parameters(files: Files) -> Parameters:
    rows = by_identifier(read_rows(files.tables["parameter"], V1.PARAMETER_ID, V1.ESTIMATE), V1.PARAMETER_ID)
    estimated = {name: row for name, row in rows.items() if _is_estimated(row) and not _is_pinned(row)}
    if len(estimated) > limits.UNKNOWNS:
        raise InputError(f"{files.yaml}: more than {limits.UNKNOWNS:,} parameters are estimated.")
    nominal = {
        name: row.number(V1.NOMINAL_VALUE)
        for name, row in rows.items()
        if name not in estimated or row.optional(V1.NOMINAL_VALUE)
    }
    if files.version == 1:
        unknowns = [_v1_unknown(name, row) for name, row in estimated.items()]
    else:
        any_prior = any(row.optional(V2.PRIOR_DISTRIBUTION) for row in estimated.values())
        unknowns = [_v2_unknown(name, row, any_prior) for name, row in estimated.items()]
    return Parameters(rows, nominal, tuple(unknowns))


def _is_estimated(row: Row) -> bool:
    text = row.required(V1.ESTIMATE)
    if text.lower() not in _ESTIMATE:
        raise row.refusal(f"'{text[:60]}' is neither 1 (true) nor 0 (false).", V1.ESTIMATE)
    return _ESTIMATE[text.lower()]


def _is_pinned(row: Row) -> bool:
    """PEtab allows equal bounds, which leave nothing to estimate."""
    lower, upper = (row.number(column, infinite=True) for column in (V1.LOWER_BOUND, V1.UPPER_BOUND))
    return lower == upper


def _bounded(name: str, row: Row) -> Unknown:
    lower, upper = (row.number(column, infinite=True) for column in (V1.LOWER_BOUND, V1.UPPER_BOUND))
    if lower > upper:
        raise row.refusal(f"the lower bound of '{name}' must be below its upper bound.", V1.LOWER_BOUND)
    return Unknown(name, lower, upper, log=lower > 0)


def _v1_unknown(name: str, row: Row) -> Unknown:
    scale = row.choice(V1.PARAMETER_SCALE, (V1.LIN, V1.LOG, V1.LOG10), V1.LIN)
    unknown = replace(_bounded(name, row), log=scale != V1.LIN)
    if unknown.log and unknown.lower < 0:
        raise row.refusal(
            f"'{name}' is on a {scale} scale, so its bounds cannot be negative.", V1.LOWER_BOUND
        )
    kind = row.choice(V1.OBJECTIVE_PRIOR_TYPE, priors.V1_TYPES, V1.PARAMETER_SCALE_UNIFORM)
    numbers = _prior_parameters(row, V1.OBJECTIVE_PRIOR_PARAMETERS)
    if not numbers and kind == V1.PARAMETER_SCALE_UNIFORM:
        return unknown
    if not numbers and kind == V1.UNIFORM:
        numbers = [unknown.lower, unknown.upper]
    with row.blamed(V1.OBJECTIVE_PRIOR_PARAMETERS):
        return priors.with_prior(unknown, priors.v1_density(kind, numbers, scale))


def _v2_unknown(name: str, row: Row, any_prior: bool) -> Unknown:
    """Once one unknown has a prior, PEtab takes the others to be uniform on their natural scale."""
    unknown = _bounded(name, row)
    if not any_prior:
        return unknown
    kind = row.choice(V2.PRIOR_DISTRIBUTION, priors.FAMILIES, "uniform")
    numbers = _prior_parameters(row, V2.PRIOR_PARAMETERS)
    if not numbers and kind in ("uniform", "log-uniform"):
        numbers = [unknown.lower, unknown.upper]
    with row.blamed(V2.PRIOR_PARAMETERS):
        density = priors.v2_density(kind, numbers)
        return priors.with_prior(replace(unknown, log=unknown.log or density.of_log10), density)


def _prior_parameters(row: Row, column: str) -> list[float]:
    try:
        return [float(part) for part in row.parts(column)]
    except ValueError:
        raise row.refusal("numbers with semicolons between them are needed here.", column) from None
