"""The measurement table: one data set for each experiment, in as few series as its overrides allow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from petab.v1 import C as V1

from engine import limits
from engine.arrays import Ints
from engine.errors import InputError, nearest
from engine.model.expr import Expr
from engine.model.protocol import Protocol
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.petab.censoring import read_value
from engine.problem.petab.files import Files
from engine.problem.petab.formulas import FormulaScope
from engine.problem.petab.observables import Observable
from engine.problem.petab.rows import Row, read_rows

_OVERRIDES = (V1.OBSERVABLE_PARAMETERS, V1.NOISE_PARAMETERS)


@dataclass(frozen=True)
class Measurements:
    """Reading k of the data sets, counted in order, is row `rows[k]` of the table (from 0).

    `observables` have learned which placeholders their readings agree on.
    """

    data: tuple[DataSet, ...]
    rows: Ints
    observables: dict[str, Observable]


def measurement_rows(files: Files) -> list[Row]:
    rows = read_rows(files.tables["measurement"], V1.OBSERVABLE_ID, V1.MEASUREMENT, V1.TIME)
    if len(rows) > limits.READINGS:
        raise InputError(f"{files.yaml}: the problem has more than {limits.READINGS:,} measurements.")
    return rows


def read_measurements(
    rows: Sequence[Row],
    experiments: Sequence[str],
    protocols: Mapping[str, Protocol],
    observables: Mapping[str, Observable],
    scope: FormulaScope,
) -> Measurements:
    """Row k was measured under the protocol named `experiments[k]`."""
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, (row, experiment) in enumerate(zip(rows, experiments, strict=True)):
        alike[experiment, row.required(V1.OBSERVABLE_ID), *map(row.text, _OVERRIDES)].append(index)

    measured: dict[str, list[Measured]] = defaultdict(list)
    order: dict[str, list[int]] = defaultdict(list)
    overrides: dict[str, list[dict[str, Expr]]] = defaultdict(list)
    for (experiment, name, *_), indices in alike.items():
        first = rows[indices[0]]
        if name not in observables:
            raise first.refusal(
                f"there is no observable '{name}'.{nearest(name, observables)}", V1.OBSERVABLE_ID
            )
        observable, given = observables[name], _overrides(first, observables[name], scope)
        group = [rows[index] for index in indices]
        measured[experiment].append(_measured(group, experiment, protocols[experiment], observable, given))
        order[experiment] += indices
        overrides[name].append(given)
    return Measurements(
        tuple(DataSet(name, tuple(series)) for name, series in measured.items()),
        np.array([index for indices in order.values() for index in indices], np.int64),
        {name: replace(each, inherited=_agreed(overrides[name])) for name, each in observables.items()},
    )


def _overrides(row: Row, observable: Observable, scope: FormulaScope) -> dict[str, Expr]:
    given: dict[str, Expr] = {}
    for column, names in zip(
        _OVERRIDES, (observable.formula_placeholders, observable.noise_placeholders), strict=True
    ):
        parts = row.parts(column, scope if names else ())
        if len(parts) != len(names):
            raise row.refusal(
                f"'{observable.name}' has {len(names)} such placeholders, but the row gives {len(parts)}.",
                column,
            )
        if len(parts) == 1:
            given[names[0]] = scope.cell(row, column)
        else:
            with row.blamed(column):
                given.update(zip(names, map(scope.parse, parts), strict=True))
    return given


def _measured(
    rows: Sequence[Row],
    experiment: str,
    protocol: Protocol,
    observable: Observable,
    given: Mapping[str, Expr],
) -> Measured:
    times = np.array([row.number(V1.TIME, infinite=True) for row in rows])
    values, sides = map(np.array, zip(*(read_value(row, V1.MEASUREMENT) for row in rows), strict=True))
    noise = observable.noise_with(given)
    if times.min() < protocol.start:
        cause = f"this is before the start of '{experiment}' at time {protocol.start:g}."
        raise rows[int(times.argmin())].refusal(cause, V1.TIME)
    if noise.scale != "linear" and values.min() <= 0:
        cause = f"'{observable.name}' has noise on a log scale, so its measurements must be positive."
        raise rows[int(values.argmin())].refusal(cause, V1.MEASUREMENT)
    if noise.absolute.is_number and not 0 < noise.absolute.value < np.inf:
        raise rows[0].refusal(
            f"the noise of '{observable.name}' is {noise.absolute.value:g}, but must be positive."
        )
    series = Series(experiment, protocol, observable.name, observable.formula_with(given), noise, times)
    return Measured(series, values, sides.astype(np.int8))


def _agreed(overrides: Sequence[Mapping[str, Expr]]) -> dict[str, Expr]:
    first = overrides[0] if overrides else {}
    return {name: value for name, value in first.items() if all(other[name] is value for other in overrides)}
