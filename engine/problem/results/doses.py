"""The dose rows of a result. They must be what was ordered, or give the value of a dose that may vary."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.model.expr import ONE, ZERO, number
from engine.model.protocol import TimedStep
from engine.problem.conditions import Conditions
from engine.problem.observation import Series
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet, add_column
from engine.problem.results.task import Task, listed
from engine.problem.results.values import read_times
from engine.tables.table import Table

Dose = tuple[float, float, float]  # its time, its amount, and how long it is infused

_ROUNDING = 0.005  # by which a written number may differ from the ordered one
_MOST_REPEATS = 10_000  # more than a perturbation can have ordered
_AS_DATA = "To fit each subject as it was dosed, add the file to `data` with 'doses_into', by `eden amend`."


@dataclass(frozen=True)
class DoseRows:
    """A table that still has them. `by_row` has each one's doses, or None for a steady state or a reset."""

    table: Table
    by_row: Mapping[int, list[Dose] | None]

    def by_subject(self, column: int | None) -> dict[str, list[Dose] | None]:
        ids = [""] * len(self.table) if column is None else self.table.texts(column)
        found: dict[str, list[Dose] | None] = {}
        for row, doses in self.by_row.items():
            earlier = found.get(ids[row], [])
            found[ids[row]] = None if earlier is None or doses is None else sorted([*earlier, *doses])
        return found


def read_dose_rows(task: Task, sheet: Sheet, layout: Layout, marks: Mapping[str, int]) -> DoseRows | None:
    """`marks` has the columns "amt" and "evid", as far as there are any."""
    if "amt" not in marks or "time" not in layout.roles:
        return None
    table, scratch = sheet.table, replace(sheet, free=set(sheet.free))

    def numbers(name: str) -> Floats:
        column = marks[name] if name in marks else scratch.take(name)
        return np.zeros(len(table)) if column is None else np.nan_to_num(table.readings(column)[0])

    amt, evid, rate, dur, addl, ii, ss = map(numbers, ("amt", "evid", "rate", "dur", "addl", "ii", "ss"))
    are_doses = (amt != 0) | (ss != 0) | (evid == 3)
    if not are_doses.any():
        return None
    times, by_row = read_times(task, scratch, layout), dict[int, list[Dose] | None]()
    for row in np.flatnonzero(are_doses).tolist():
        lasts = amt[row] / rate[row] if rate[row] else dur[row]
        repeats = range(int(np.clip(addl[row], 0, _MOST_REPEATS)) + 1)
        restarts = ss[row] or (evid[row] >= 3 and times[row] != 0)
        by_row[row] = None if restarts else [(times[row] + k * ii[row], amt[row], lasts) for k in repeats]
    return DoseRows(table, by_row)


def check_doses(task: Task, sheet: Sheet, layout: Layout, dose_rows: DoseRows) -> None:
    """Where the amounts are values of a `vary` name, the layout gains a column of them."""
    table, column = sheet.table, layout.roles.get("subject")
    given = dose_rows.by_subject(column)
    ids = np.array([""] * len(table) if column is None else table.texts(column))
    lanes = np.array(table.texts(layout.roles["perturbation"]))
    conditions = {name: table.readings(each)[0] for name, each in layout.conditions.items()}
    varied: dict[str, Floats] = {}
    unchecked: dict[str, list[Dose] | None] = {}  # where the order cannot be compared, the first subject's
    for series in {series.perturbation: series for series in task.experiment.series}.values():
        for subject in dict.fromkeys(ids[lanes == series.perturbation].tolist()):
            rows, doses = (ids == subject) & (lanes == series.perturbation), given.get(subject, [])
            ordered = _ordered(task, series, _own_values(task, table, conditions, rows))
            if not ordered or len(set(lanes[ids == subject].tolist())) > 1:
                if doses != (first := unchecked.setdefault(series.perturbation, doses)):
                    return task.doubt(_refusal(table, subject, doses, f"others had {_described(first)}"))
            elif not _is_among(doses, ordered):
                if not (found := _as_setting(task, series, doses, conditions)):
                    other = f"'{series.perturbation}' gives {_described(ordered[0])}"
                    return task.doubt(_refusal(table, subject, doses, other))
                name, amount = found
                usual = np.full(len(table), series.conditions.get(name, np.nan))
                varied.setdefault(name, usual)[rows] = amount
    for name, amounts in varied.items():
        layout.conditions[name] = add_column(sheet, name, amounts.tolist())
    if unchecked:
        task.notes.append("The file's doses are not applied: the perturbation says what was given.")
    return None


def _own_values(task: Task, table: Table, conditions: Mapping[str, Floats], rows: Bools) -> dict[str, float]:
    """A row's condition holds from the start, so it cannot stand for a covariate that changes."""
    found = {name: np.unique(values[rows & np.isfinite(values)]) for name, values in conditions.items()}
    for name in (name for name, values in found.items() if len(values) > 1):
        if task.problem.has_subjects and name not in task.experiment.sweep:
            task.doubt(table.refusal(f"{name} changes within a subject. {_AS_DATA}", int(rows.argmax())))
    return {name: float(values[0]) for name, values in found.items() if len(values)}


def _ordered(task: Task, series: Series, values: Mapping[str, float]) -> list[list[Dose]]:
    """The doses of all states together, then of each. Nothing, unless they are plain amounts."""
    model = task.problem.model
    protocol = Conditions.of(task.problem).series(series, values).protocol.written_out()
    steps = [TimedStep(number(step.time), step.changes) for step in protocol.steps]
    by_state: dict[str, list[Dose]] = defaultdict(list)
    for step in (TimedStep(number(protocol.start), protocol.changes), *steps, *protocol.timed):
        for change in step.changes:
            if change.target not in model.driven or change.kind == "scale" or change.value is ZERO:
                continue
            numbers = (step.at, change.value, step.over)
            if model.volume(change.target) is not ONE or not all(each.is_number for each in numbers):
                return []
            if change.kind == "add" or task.problem.has_subjects:  # elsewhere a start value is seldom a dose
                by_state[change.target].append((step.at.value, change.value.value, step.over.value))
    together = [dose for doses in by_state.values() for dose in doses]
    return [sorted(doses) for doses in (together, *by_state.values()) if doses]


def _is_among(doses: list[Dose] | None, ordered: list[list[Dose]]) -> bool:
    return doses is not None and any(
        len(each) == len(doses) and np.allclose(doses, each, rtol=_ROUNDING, atol=0) for each in ordered
    )


def _as_setting(
    task: Task, series: Series, doses: list[Dose] | None, in_columns: Mapping[str, Floats]
) -> tuple[str, float] | None:
    """The `vary` name that gives these doses if it has their amount."""
    for setting in task.problem.varied.get(series.perturbation, ()):
        if doses and setting.kind == "number" and setting.name not in in_columns:
            amount = float(doses[0][1])
            if _is_among(doses, _ordered(task, series, {setting.name: amount})):
                return setting.name, amount
    return None


def _described(doses: list[Dose] | None) -> str:
    if doses is None:
        return "a steady state or a reset"
    texts = [
        f"{amount:g} at time {time:g}" + f" over {lasts:g}" * bool(lasts) for time, amount, lasts in doses
    ]
    return listed(texts) or "no dose"


def _refusal(table: Table, subject: str, doses: list[Dose] | None, other: str) -> InputError:
    who = f"subject {subject} had" if subject else "the dose rows have"
    return table.refusal(
        f"{who} {_described(doses)}, but {other}. If the perturbation is what was given, delete the dose "
        f"rows. {_AS_DATA}"
    )
