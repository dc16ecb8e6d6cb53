"""The condition table, wide in version 1 and long in version 2."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from petab.v1 import C as V1
from petab.v2 import C as V2

from engine.errors import nearest
from engine.model.expr import Expr
from engine.model.model import Model
from engine.problem.petab.files import Files
from engine.problem.petab.formulas import FormulaScope
from engine.problem.petab.parameters import Parameters
from engine.problem.petab.rows import Row, by_identifier, read_rows
from engine.problem.petab.sheets import Column

Condition = dict[str, Expr]  # the new value of each target


@dataclass(frozen=True)
class ConditionCell:
    """Where a condition gives a value to a target, or leaves it blank."""

    condition: str
    target: str
    row: Row
    column: Column


@dataclass(frozen=True)
class ConditionTable:
    names: list[str]
    cells: list[ConditionCell]


def condition_table(files: Files) -> ConditionTable:
    paths = files.tables["condition"]
    if files.version == 1:
        rows = by_identifier(read_rows(paths, V1.CONDITION_ID), V1.CONDITION_ID)
        return ConditionTable(
            list(rows), [cell for name, row in rows.items() for cell in _wide_cells(name, row)]
        )
    cells = [
        ConditionCell(row.identifier(V2.CONDITION_ID), row.identifier(V2.TARGET_ID), row, V2.TARGET_VALUE)
        for row in read_rows(paths, V2.CONDITION_ID, V2.TARGET_ID, V2.TARGET_VALUE)
    ]
    return ConditionTable([cell.condition for cell in cells], cells)


def _wide_cells(name: str, row: Row) -> Iterator[ConditionCell]:
    labels = [row.sheet.position(label) for label in (V1.CONDITION_ID, V1.CONDITION_NAME)]
    for column, target in enumerate(row.sheet.table.header):
        if target and column not in labels:
            yield ConditionCell(name, target, row, column)


def read_conditions(
    table: ConditionTable, model: Model, parameters: Parameters, scope: FormulaScope
) -> dict[str, Condition]:
    """A blank or NaN cell changes nothing."""
    conditions: dict[str, Condition] = {name: {} for name in table.names}
    for cell in table.cells:
        target = scope.aliases.get(cell.target, cell.target)
        _check_target(cell, target, model, parameters.rows)
        if target in conditions[cell.condition]:
            raise cell.row.refusal(f"'{cell.condition}' sets '{cell.target}' twice.", cell.column)
        if cell.row.optional(cell.column, scope):
            conditions[cell.condition][target] = scope.cell(cell.row, cell.column)
    return conditions


def _check_target(cell: ConditionCell, target: str, model: Model, listed: Iterable[str]) -> None:
    if cell.target in listed:
        cause = "is in the parameter table, so no condition may set it."
    elif target in model.rules:
        cause = "is computed by a rule of the model, so no condition may set it."
    elif target not in model.initial:
        cause = f"is not in the model or in an observable's formulas.{nearest(target, model.symbols)}"
    else:
        return
    raise cell.row.refusal(
        f"'{cell.target}' {cause}", cell.column if isinstance(cell.column, int) else V2.TARGET_ID
    )
