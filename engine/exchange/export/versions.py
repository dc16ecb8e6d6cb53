"""A draft as the tables of PEtab 1 or 2."""

import math
from collections.abc import Iterable
from typing import Any

from petab.v1 import C as V1
from petab.v2 import C as V2

from engine.decimals import format_number
from engine.errors import InputError
from engine.exchange.export.draft import Draft, Output, ParameterRow, Reading
from engine.exchange.export.periods import Course
from engine.exchange.export.text import formula_text
from engine.model.expr import Expr, number, substitute, symbol
from engine.problem.petab.censoring import marks
from engine.problem.petab.conditions import Condition
from engine.problem.petab.priors import LN10, v1_terms, v2_terms
from engine.problem.petab.version1 import v1_switch

Rows = list[dict[str, Any]]


class NeedsVersion2(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(f"PEtab 1 cannot express {what}. PEtab 2 can.")


def v1_tables(draft: Draft) -> dict[str, Rows]:
    conditions: dict[str, Condition] = {}
    before: dict[str, str] = {}
    for name, course in draft.experiments.items():
        *earlier, conditions[name] = _v1_conditions(name, course, draft)
        if earlier:
            before[name] = draft.identifiers.new(f"{name}_equilibration")
            conditions[before[name]] = earlier[0]
    # Some tools stumble on a blank cell for a parameter.
    known = {name: value for name, value in draft.layout.model.parameters.items() if not math.isnan(value)}
    usual = {name: number(known[name]) for each in conditions.values() for name in each if name in known}
    return {
        "parameter": [
            _parameter(name, entry) | _v1_estimation(name, entry) for name, entry in draft.entries.items()
        ],
        "condition": [
            {V1.CONDITION_ID: name} | {k: formula_text(v) for k, v in (usual | each).items()}
            for name, each in conditions.items()
        ],
        "observable": [
            _observable(name, output, 1.0)
            | {V1.OBSERVABLE_TRANSFORMATION: output.scale.replace("linear", V1.LIN)}
            for name, output in draft.outputs.items()
        ],
        "measurement": [
            {V1.OBSERVABLE_ID: reading.observable}
            | ({V1.PREEQUILIBRATION_CONDITION_ID: before.get(reading.experiment, "")} if before else {})
            | {V1.SIMULATION_CONDITION_ID: reading.experiment}
            | _measurement(reading, 1.0)
            for reading in draft.readings
        ],
    }


def _v1_conditions(name: str, course: Course, draft: Draft) -> list[Condition]:
    """The condition for the simulation, after that for the pre-equilibration if there is one."""
    if list(course.periods) not in ([0], [-math.inf, 0]):
        raise NeedsVersion2(f"'{name}', which has later steps or does not start at time 0")
    first, *later = course.periods.values()
    conditions = [first]
    if later:
        model = draft.layout.model
        constants = {
            name for name in model.initial if name not in model.changing and name not in model.species
        }
        values = substitute(
            later[0].values(),
            {symbol(n): course.start[symbol(n)] for n in constants if symbol(n) in course.start},
        )
        second = {k: v for k, v in first.items() if k in constants} | dict(zip(later[0], values, strict=True))
        if v1_switch(model, first, second).keys() - second.keys():
            raise NeedsVersion2(f"'{name}', in which a step must not redo initial assignments")
        conditions.append(second)
    for target, value in (item for condition in conditions for item in condition.items()):
        if not value.is_number and value.name not in draft.entries:
            raise NeedsVersion2(f"'{name}', which sets '{target}' to a formula")
    return conditions


def _v1_estimation(name: str, entry: ParameterRow) -> dict[str, Any]:
    unknown = entry.unknown
    row = {V1.PARAMETER_SCALE: V1.LOG10 if unknown.log else V1.LIN, V1.ESTIMATE: int(entry.estimated)}
    if unknown.log and (unknown.lower <= 0 or entry.nominal <= 0):
        raise NeedsVersion2(f"'{name}', which is searched in log but can be 0")
    if not (entry.estimated and unknown.density):
        return row
    terms = v1_terms(unknown)
    if terms is None:
        raise NeedsVersion2(f"the prior of '{name}'")
    return row | {V1.OBJECTIVE_PRIOR_TYPE: terms[0], V1.OBJECTIVE_PRIOR_PARAMETERS: _joined(terms[1])}


def v2_tables(draft: Draft) -> dict[str, Rows]:
    names: dict[tuple[tuple[str, Expr], ...], str] = {(): ""}
    periods = []
    for name, course in draft.experiments.items():
        for time, condition in course.periods.items():
            changes = tuple(condition.items())
            if changes not in names:
                names[changes] = draft.identifiers.new(
                    f"{name}_{'equilibration' if time == -math.inf else f'at_{time:g}'}"
                )
            periods.append({V2.EXPERIMENT_ID: name, V2.TIME: time, V2.CONDITION_ID: names[changes]})
    # Priors make a fit Bayesian in other tools, so they are written only if one of them says something.
    unknowns = [entry.unknown for entry in draft.entries.values() if entry.estimated]
    with_priors = any(unknown.density or unknown.log != (unknown.lower > 0) for unknown in unknowns)
    units = {name: LN10 if output.scale == "log10" else 1.0 for name, output in draft.outputs.items()}
    return {
        "parameter": [
            _parameter(n, entry) | _v2_estimation(entry, with_priors) for n, entry in draft.entries.items()
        ],
        "condition": [
            {V2.CONDITION_ID: name, V2.TARGET_ID: target, V2.TARGET_VALUE: formula_text(value)}
            for changes, name in names.items()
            for target, value in changes
        ],
        "experiment": periods,
        "observable": [
            _observable(n, output, units[n]) | _v2_noise(n, output) for n, output in draft.outputs.items()
        ],
        "measurement": [
            {V2.OBSERVABLE_ID: reading.observable, V2.EXPERIMENT_ID: reading.experiment}
            | _measurement(reading, units[reading.observable])
            for reading in draft.readings
        ],
    }


def _v2_estimation(entry: ParameterRow, with_prior: bool) -> dict[str, Any]:
    row = {V2.ESTIMATE: str(entry.estimated).lower()}
    if not (entry.estimated and with_prior):
        return row
    family, numbers = v2_terms(entry.unknown)
    return row | {V2.PRIOR_DISTRIBUTION: family, V2.PRIOR_PARAMETERS: _joined(numbers)}


def _v2_noise(name: str, output: Output) -> dict[str, Any]:
    return {
        V2.NOISE_DISTRIBUTION: "log-" * (output.scale != "linear") + output.distribution,
        V2.NOISE_PLACEHOLDERS: "" if output.width else _placeholder(name),
    }


def _parameter(name: str, entry: ParameterRow) -> dict[str, Any]:
    return {
        V1.PARAMETER_ID: formula_text(symbol(name)),
        V1.LOWER_BOUND: entry.unknown.lower,
        V1.UPPER_BOUND: entry.unknown.upper,
        V1.NOMINAL_VALUE: entry.nominal,
    }


def _observable(name: str, output: Output, unit: float) -> dict[str, Any]:
    """`unit` turns the noise's width into that of the scale that is written."""
    return {
        V1.OBSERVABLE_ID: name,
        V1.OBSERVABLE_FORMULA: formula_text(output.formula),
        V1.NOISE_FORMULA: formula_text(unit * output.width) if output.width else _placeholder(name),
        V1.NOISE_DISTRIBUTION: output.distribution,
    }


def _measurement(reading: Reading, unit: float) -> dict[str, Any]:
    return {
        V1.TIME: reading.time,
        V1.MEASUREMENT: reading.value,
        V1.NOISE_PARAMETERS: "" if reading.width is None else unit * reading.width,
        V1.DATASET_ID: reading.data_set,
        **marks(reading.censored, reading.value),
    }


def _placeholder(observable: str) -> str:
    return f"noiseParameter1_{observable}"


def _joined(numbers: Iterable[float]) -> str:
    return ";".join(map(format_number, numbers))
