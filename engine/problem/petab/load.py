"""A PEtab problem, of version 1 or 2, becomes a Problem."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from petab.v1 import C as V1
from petab.v2 import C as V2

from engine.arrays import Floats, Ints
from engine.errors import nearest
from engine.model.expr import Expr, symbol, symbols_in
from engine.model.load import load_model
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.petab.conditions import ConditionTable, condition_table, read_conditions
from engine.problem.petab.experiments import v1_experiments, v2_experiments
from engine.problem.petab.files import Files, find_files
from engine.problem.petab.formulas import FormulaScope, names_in
from engine.problem.petab.measurements import Measurements, measurement_rows, read_measurements
from engine.problem.petab.observables import Observable, observable_rows, read_observables
from engine.problem.petab.parameters import Parameters, read_parameters
from engine.problem.petab.rows import Row, by_identifier, read_rows
from engine.problem.petab.starts import Starts, treatments_in
from engine.problem.problem import Problem
from engine.problem.real_noise import AS_PUBLISHED

_FORMULAS = (V1.OBSERVABLE_FORMULA, V1.NOISE_FORMULA)


@dataclass(frozen=True, eq=False)
class PetabProblem:
    """`nominal` has those unknowns that have a nominal value. `files` starts with the YAML file."""

    problem: Problem
    nominal: Mapping[str, float]
    files: tuple[Path, ...]
    observables: Mapping[str, Observable]
    rows: Ints  # for each reading of `problem.data`, its row among the measurements
    starts: Starts

    def in_measurement_order(self, readings: Floats) -> Floats:
        return readings[..., np.argsort(self.rows)]


def load_petab(yaml: str | Path) -> PetabProblem:
    files = find_files(Path(yaml))
    parameters, table, formulas = read_parameters(files), condition_table(files), observable_rows(files)
    model = load_model(files.model)
    aliases = _read_aliases(files, model)
    rows = measurement_rows(files)
    _refuse_strays(parameters, {*model.symbols, *aliases, *_names_used(table, formulas, rows)})
    model = _with_table(model, parameters, aliases)
    model = _with_output_parameters(model, table, formulas, aliases)
    scope = FormulaScope(
        frozenset(model.symbols), {k: v for k, v in aliases.items() if k not in parameters.rows}
    )

    conditions = read_conditions(table, model, parameters, scope)
    if files.version == 1:
        experiments = v1_experiments(conditions, rows, model)
    else:
        experiments = v2_experiments(files, conditions, rows)
    observables = read_observables(formulas, scope, files.version)
    measurements = read_measurements(rows, experiments.of_rows, experiments.protocols, observables, scope)

    valueless = {name for name, value in model.parameters.items() if math.isnan(value)}
    _refuse_unset(valueless.difference(parameters.rows), measurements, rows)
    unknowns = parameters.unknowns
    problem = Problem(
        title=files.title,
        model=model,
        unknowns=unknowns,
        targets=_acting([unknown.name for unknown in unknowns], model, experiments.protocols),
        data=measurements.data,
        perturbations=experiments.protocols,
        observables={name: symbol(name) for name in model.variables} | _settled(measurements.observables),
        real_noise=AS_PUBLISHED,
    )
    nominal = {u.name: parameters.nominal[u.name] for u in unknowns if u.name in parameters.nominal}
    paths = tuple(dict.fromkeys([*files.all, *(path.absolute() for path in model.files[1:])]))
    starts = Starts(experiments.stated, files.version, treatments_in(experiments.protocols, model))
    return PetabProblem(problem, nominal, paths, measurements.observables, measurements.rows, starts)


def _read_aliases(files: Files, model: Model) -> dict[str, str]:
    """The mapping table. A row without a model entity is only a note."""
    rows = read_rows(files.tables["mapping"], V2.PETAB_ENTITY_ID, V2.MODEL_ENTITY_ID)
    aliases = {}
    for alias, row in by_identifier(rows, V2.PETAB_ENTITY_ID).items():
        entity = row.optional(V2.MODEL_ENTITY_ID, model.symbols)
        if entity in ("", alias):
            continue
        name = entity.replace(".", "_")  # a reaction's local parameter
        if alias in model.symbols and alias != name:
            raise row.refusal(f"'{alias}' already means something else in the model.", V2.PETAB_ENTITY_ID)
        if name not in model.symbols:
            raise row.refusal(
                f"the model has no '{entity}'.{nearest(name, model.symbols)}", V2.MODEL_ENTITY_ID
            )
        if name != alias:
            aliases[alias] = name
    return aliases


def _names_in_cells(rows: Iterable[Row], *columns: str) -> set[str]:
    return set(names_in(" ".join({row.text(column) for row in rows for column in columns})))


def _names_used(table: ConditionTable, formulas: Mapping[str, Row], measurements: list[Row]) -> set[str]:
    return {
        *names_in(" ".join({cell.row.text(cell.column) for cell in table.cells})),
        *_names_in_cells(formulas.values(), *_FORMULAS),
        *_names_in_cells(measurements, V1.OBSERVABLE_PARAMETERS, V1.NOISE_PARAMETERS),
    }


def _refuse_strays(parameters: Parameters, used: set[str]) -> None:
    """A misspelt name would leave the model's own value in force."""
    for name, row in parameters.rows.items():
        if name not in used:
            cause = f"'{name}' is not in the model, and no table uses it.{nearest(name, used)}"
            raise row.refusal(cause, V1.PARAMETER_ID)


def _with_table(model: Model, parameters: Parameters, aliases: Mapping[str, str]) -> Model:
    """The table's values replace the model's, and its initial assignments too."""
    for name, row in parameters.rows.items():
        if aliases.get(name, name) in model.rules:
            raise row.refusal(f"'{name}' is computed by a rule of the model, so it cannot be given a value.")
    missing = {name: math.nan for name in parameters.rows if name not in model.parameters}
    model = model.with_parameters(missing | parameters.nominal)
    linked = {entity: symbol(alias) for alias, entity in aliases.items() if alias in parameters.rows}
    return replace(model, initial={**model.initial, **linked})


def _with_output_parameters(
    model: Model, table: ConditionTable, formulas: Mapping[str, Row], aliases: Mapping[str, str]
) -> Model:
    """Adds the names that observables use and only conditions define. They have no value of their own."""
    used = _names_in_cells(formulas.values(), *_FORMULAS).difference(model.symbols, aliases)
    return model.with_parameters({cell.target: math.nan for cell in table.cells if cell.target in used})


def _refuse_unset(valueless: set[str], measurements: Measurements, rows: list[Row]) -> None:
    """What has no value in the model must get one from the start of each experiment that reads it."""
    first = 0
    for series in (measured.series for data_set in measurements.data for measured in data_set.measured):
        protocol = series.protocol
        early = [
            change for step in protocol.steps if step.time <= series.times.min() for change in step.changes
        ]
        unset = valueless.difference(change.target for change in (*protocol.changes, *early))
        for name in unset.intersection(symbols_in([series.formula, series.noise.absolute])):
            cause = f"'{series.observable}' needs '{name}', but '{series.perturbation}' gives it no value."
            raise rows[measurements.rows[first]].refusal(cause)
        first += len(series.times)


def _acting(names: list[str], model: Model, protocols: Mapping[str, Protocol]) -> tuple[str, ...]:
    """Those that act on the dynamics, be it only through a condition."""
    changes = [change for protocol in protocols.values() for change in protocol.all_changes]
    through = set(symbols_in(change.value for change in changes if model.acts_on_dynamics(change.target)))
    return tuple(name for name in names if name in through or model.acts_on_dynamics(name))


def _settled(observables: Mapping[str, Observable]) -> dict[str, Expr]:
    return {
        name: observable.formula_with({})
        for name, observable in observables.items()
        if observable.is_settled(observable.formula)
    }
