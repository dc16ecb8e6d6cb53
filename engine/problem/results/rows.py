"""Which rows are readings of this experiment. The others are left out by name, or the file is refused."""

import re

import numpy as np

from engine.errors import nearest
from engine.problem.results.columns import require_columns
from engine.problem.results.doses import DoseRows, read_dose_rows
from engine.problem.results.headings import Vocabulary, statistic_of
from engine.problem.results.lanes import lanes_of_rows
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet, add_column, is_quantity, keep
from engine.problem.results.task import BLANK, Task, listed
from engine.record.ids import base_id
from engine.tables.cells import MISSING, Cell, as_text, folded

_SINGLE = re.compile(r"(?i)(r|rep|replicate|run|well)?[ _.]*([a-z]?\d+|[a-z])|value|raw|reading")


def choose_rows(task: Task, sheet: Sheet, layout: Layout) -> DoseRows | None:
    """Afterwards the layout has a column of perturbations, and any column of observables has their names."""
    _only(task, sheet)
    dose_rows = _without_doses(task, sheet, layout)
    _without_summaries(task, sheet, layout)
    _of_this_experiment(task, sheet)
    _statistics_to_columns(task, sheet, layout)
    lanes = lanes_of_rows(task, sheet, layout)
    layout.roles["perturbation"] = add_column(sheet, "perturbation", lanes)
    others = [lane for lane in dict.fromkeys(lanes) if lane not in (BLANK, "", *task.lanes)]
    keep(task, sheet, [lane not in others for lane in lanes], f"of {listed(others)}")
    if "observable" in layout.roles:
        _of_ordered_observables(task, sheet, layout)
    return dose_rows


def _only(task: Task, sheet: Sheet) -> None:
    for heading, value in task.options.only.items():
        for column in require_columns(sheet, heading):
            texts = sheet.table.texts(column)
            wanted = [_plain(text) == _plain(value) for text in texts]
            if not any(wanted):
                cause = f"no row has '{value}'. It has {listed(list(dict.fromkeys(texts)))}."
                raise sheet.table.refusal(cause, column=column)
            keep(task, sheet, wanted, f"whose {heading} is not {value} (as asked)")


def _plain(text: str) -> str | float:
    return float(text) if re.fullmatch(r"-?\d+(\.\d*)?", text) else folded(text)


def _without_doses(task: Task, sheet: Sheet, layout: Layout) -> DoseRows | None:
    """In NONMEM's tables, a reading has no event (EVID), no amount (AMT), and is not marked missing (MDV)."""
    marks = {name: column for name in ("evid", "amt", "mdv") if (column := sheet.take(name)) is not None}
    if "amt" not in marks and (column := _column_of_doses(sheet, layout)) is not None:
        marks["amt"] = column
    dose_rows = read_dose_rows(task, sheet, layout, marks)
    for name, reason in (
        ("evid", "of doses or other events"),
        ("amt", "of doses"),
        ("mdv", "marked missing"),
    ):
        if name in marks:
            before = len(sheet.table)
            keep(task, sheet, np.nan_to_num(sheet.table.readings(marks[name])[0]) == 0, reason)
            if name != "mdv" and not dose_rows and len(sheet.table) < before:
                task.notes.append("The file's doses are not applied: the perturbation says what was given.")
    return dose_rows


def _column_of_doses(sheet: Sheet, layout: Layout) -> int | None:
    """A column "dose" is NONMEM's AMT, not a condition, if its few rows with a dose have no reading."""
    for column in (*sorted(sheet.free), *layout.conditions.values()):
        if sheet.headings[column].name not in ("dose", "amount") or not layout.strips:
            continue
        rows = [row for row, cell in enumerate(sheet.table.columns[column]) if not _is_nothing(cell)]
        readings = (sheet.table.columns[strip.column][row] for strip in layout.strips for row in rows)
        if 0 < 2 * len(rows) < len(sheet.table) and all(map(_is_nothing, readings)):
            sheet.free.discard(column)
            layout.conditions = {name: other for name, other in layout.conditions.items() if other != column}
            return column
    return None


def _is_nothing(cell: Cell) -> bool:
    return as_text(cell).casefold() in MISSING or not as_text(cell).strip("0.,")


def _without_summaries(task: Task, sheet: Sheet, layout: Layout) -> None:
    """A row such as "Total" or "Mean" under the table has no time."""
    if "time" in layout.roles:
        table, times = sheet.table, sheet.table.columns[layout.roles["time"]]
        untimed = {row for row, cell in enumerate(times) if not is_quantity(cell)}
        summaries: dict[int, str] = {}
        for cells in table.columns:
            # In a column of statistics, "mean" marks a reading.
            found = {row: as_text(cells[row]) for row in untimed if statistic_of(as_text(cells[row]))}
            if found and not any(
                statistic_of(as_text(c)) for row, c in enumerate(cells) if row not in untimed
            ):
                summaries |= found
        names = listed(list(dict.fromkeys(filter(None, summaries.values()))))
        keep(task, sheet, (not summaries.get(row) for row in range(len(table))), f"of summary ({names})")


def _of_this_experiment(task: Task, sheet: Sheet) -> None:
    """An order sheet's table names its experiment, in a column. A title may do so too."""
    own, menu = base_id(task.experiment.id), task.problem.experiments
    words = [word.strip(".,;()\"'") for text in sheet.table.preamble for word in text.split() if "/" in word]
    named = [word for word in words if base_id(word) in menu]
    if named and all(map(task.is_other, named)):
        raise sheet.table.refusal(f"this is the result of '{named[0]}', not of '{task.experiment.id}'.")
    for column in [c for c in sorted(sheet.free) if sheet.headings[c].name == "experiment"]:
        texts = sheet.table.texts(column)
        ids = list(dict.fromkeys(filter(None, texts)))
        if not ids or not all(base_id(text) in menu for text in ids) or (own not in menu and len(ids) > 1):
            continue
        sheet.free.remove(column)
        if own in menu:
            alike = [text for text in ids if not task.is_other(text)]
            if not alike or (len(alike) > 1 and task.experiment.id not in alike):
                cause = f"this is the result of '{ids[0]}', not of '{task.experiment.id}'."
                raise sheet.table.refusal(cause, texts.index(ids[0]), column)
            mine = task.experiment.id if len(alike) > 1 else alike[0]
            wanted = [text == mine or (not text and len(ids) == 1) for text in texts]
            keep(task, sheet, wanted, f"of {listed([text for text in ids if text != mine])}")


def _statistics_to_columns(task: Task, sheet: Sheet, layout: Layout) -> None:
    """Where a column says which rows are means and which are their SDs, the latter move beside the former."""
    table = sheet.table
    for column in sorted(sheet.free):
        texts = table.texts(column)
        kinds = {text: statistic_of(text) for text in set(texts)}
        if not {"mean", "sd", "sem"} & set(kinds.values()):
            continue
        if singles := [text for text, kind in kinds.items() if kind is None]:
            if all(
                _SINGLE.fullmatch(text) for text in singles
            ):  # replicates, with their summaries among them
                return keep(task, sheet, (kinds[text] is None for text in texts), "of means and spreads")
            odd = next(text for text in singles if not _SINGLE.fullmatch(text))
            raise table.refusal(f"'{odd}' is neither a statistic nor a replicate.", texts.index(odd), column)
        sheet.free.remove(column)
        labels = set(range(len(table.columns))) - {column, *(strip.column for strip in layout.strips)}
        labels -= {layout.roles.get("unit"), *layout.foreign.values()}
        keys = list(zip(*(table.columns[each] for each in labels), strict=True)) or [()] * len(table)
        rows = {(key, kinds[text]): row for row, (key, text) in enumerate(zip(keys, texts, strict=True))}
        for strip in layout.strips:
            strip.is_mean, cells = True, table.columns[strip.column]
            for kind in {"sd", "sem", "n"} & set(kinds.values()):
                moved = (cells[rows[key, kind]] if (key, kind) in rows else "" for key in keys)
                strip.statistics[str(kind)] = add_column(sheet, str(kind), moved)
        return keep(task, sheet, (kinds[text] == "mean" for text in texts), "of statistics that are no means")
    return None


def _of_ordered_observables(task: Task, sheet: Sheet, layout: Layout) -> None:
    column, vocabulary = layout.roles["observable"], Vocabulary(task)
    texts = sheet.table.texts(column)
    names = {text: vocabulary.observable(text) for text in dict.fromkeys(texts)}
    for text, name in names.items():
        if name is None:
            cause = (
                f"'{text}' is not in the model.{nearest(text, task.ordered)}"
                if text
                else "a name is missing."
            )
            raise sheet.table.refusal(cause, texts.index(text), column)
        if name not in task.ordered:
            layout.foreign[name] = column
    layout.roles["observable"] = add_column(sheet, "observable", (names[text] or "" for text in texts))
    if any(name in task.ordered for name in names.values()):
        keep(
            task, sheet, (names[text] in task.ordered for text in texts), f"of {listed(list(layout.foreign))}"
        )
