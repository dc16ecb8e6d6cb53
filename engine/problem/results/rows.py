"""Which rows are readings of this experiment. The others are left out by name, or the file is refused."""

import re
from bisect import bisect
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from engine.errors import nearest
from engine.problem.results.columns import Layout, require_columns
from engine.problem.results.headings import Heading, Vocabulary, statistic_of
from engine.problem.results.plate_map import read_map
from engine.problem.results.shape import Sheet, is_quantity
from engine.problem.results.task import BLANK, Task, counted, listed
from engine.record.ids import base_id
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import Cell, as_text, folded, is_number
from engine.tables.wells import well_name


def choose_rows(task: Task, sheet: Sheet, layout: Layout) -> None:
    """Afterwards the layout has a column of perturbations, and any column of observables has their names."""
    _only(task, sheet)
    _without_doses(task, sheet, layout)
    _without_summaries(task, sheet, layout)
    _of_this_experiment(task, sheet)
    _statistics_to_columns(task, sheet, layout)
    lanes = _lanes(task, sheet, layout)
    layout.roles["perturbation"] = add_column(sheet, "perturbation", lanes)
    others = [lane for lane in dict.fromkeys(lanes) if lane not in (BLANK, "", *task.lanes)]
    keep(task, sheet, [lane not in others for lane in lanes], f"of {listed(others)}")
    if "observable" in layout.roles:
        _of_ordered_observables(task, sheet, layout)


def keep(task: Task, sheet: Sheet, wanted: Iterable[bool], reason: str) -> None:
    where = np.fromiter(wanted, bool)
    if not where.all():
        task.ignored.append(f"{counted(int((~where).sum()), 'row')} {reason}")
        sheet.table = sheet.table.select(where)
    if not len(sheet.table):
        raise sheet.table.refusal(f"there are no readings, only rows {reason}.")


def add_column(sheet: Sheet, heading: str, cells: Iterable[Cell]) -> int:
    table = sheet.table
    sheet.table = replace(
        table,
        header=[*table.header, heading],
        units=[*table.units, ""],
        columns=[*table.columns, list(cells)],
    )
    sheet.headings.append(Heading(heading))
    return len(table.header)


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


def _without_doses(task: Task, sheet: Sheet, layout: Layout) -> None:
    """In NONMEM's tables, a reading has no event (EVID), no amount (AMT), and is not marked missing (MDV)."""
    marks = {name: column for name in ("evid", "amt", "mdv") if (column := sheet.take(name)) is not None}
    for name, reason in (
        ("evid", "of doses or other events"),
        ("amt", "of doses"),
        ("mdv", "marked missing"),
    ):
        if name in marks:
            before = len(sheet.table)
            keep(task, sheet, np.nan_to_num(sheet.table.readings(marks[name])[0]) == 0, reason)
            if name != "mdv" and len(sheet.table) < before:
                task.notes.append("The file's doses are not applied: the perturbation says what was given.")


def _without_summaries(task: Task, sheet: Sheet, layout: Layout) -> None:
    """A row such as "Total" or "Mean" under the table has no time."""
    if "time" in layout.roles:
        table, times = sheet.table, sheet.table.columns[layout.roles["time"]]
        untimed = {row for row, cell in enumerate(times) if not is_quantity(cell)}
        words = {row: [as_text(cells[row]) for cells in table.columns] for row in untimed}
        summaries = {row: next(filter(statistic_of, texts), "") for row, texts in words.items()}
        names = listed(list(dict.fromkeys(filter(None, summaries.values()))))
        keep(task, sheet, (not summaries.get(row) for row in range(len(table))), f"of summary ({names})")


def _of_this_experiment(task: Task, sheet: Sheet) -> None:
    """An order sheet's table names its experiment, in a column. A title may do so too."""
    own, menu = base_id(task.experiment.id), task.problem.experiments
    words = [word.strip(".,;()\"'") for text in sheet.table.preamble for word in text.split() if "/" in word]
    named = [word for word in words if base_id(word) in menu]
    if own in menu and named and own not in map(base_id, named):
        raise sheet.table.refusal(f"this is the result of '{named[0]}', not of '{task.experiment.id}'.")
    for column in [c for c in sorted(sheet.free) if sheet.headings[c].name == "experiment"]:
        texts = sheet.table.texts(column)
        ids = list(dict.fromkeys(filter(None, texts)))
        if not ids or not all(base_id(text) in menu for text in ids) or (own not in menu and len(ids) > 1):
            continue
        sheet.free.remove(column)
        if own in menu:
            alike = [text for text in ids if base_id(text) == own]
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
        if None in kinds.values():  # single readings, with their summaries among them
            return keep(task, sheet, (kinds[text] is None for text in texts), "of means and spreads")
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


def _lanes(task: Task, sheet: Sheet, layout: Layout) -> list[str]:
    """Each row's perturbation, BLANK, or "" where the columns' headings give it."""
    if task.options.plate is not None:
        return _lanes_of_wells(task, sheet, layout)
    column = _perturbation_column(task, sheet, layout)
    if column is not None:
        lanes = _lanes_in_column(task, sheet, column)
    else:
        lanes = _lanes_of_titles(task, sheet, layout)
    marks = layout.roles.get("blank")
    if marks is not None and any(map(task.is_blank, sheet.table.texts(marks))):
        texts = sheet.table.texts(marks)
        lanes = [BLANK if task.is_blank(text) else lane for text, lane in zip(texts, lanes, strict=True)]
        if len({text for text in texts if not task.is_blank(text)}) > 1:
            raise sheet.table.refusal("besides blanks, it has several kinds of sample.", column=marks)
        del layout.roles["blank"]
    return lanes


def _perturbation_column(task: Task, sheet: Sheet, layout: Layout) -> int | None:
    """A column of any name counts if it names perturbations: they must not pass for replicates."""
    column = layout.roles.get(
        "perturbation", sheet.take("perturbation") if "perturbation" not in layout.roles else None
    )
    for other in sorted(sheet.free) if column is None else ():
        texts = set(sheet.table.texts(other)) - {""}
        if any(task.perturbation(text) and not is_number(text) for text in texts):
            sheet.free.remove(other)
            return other
    return column


def _lanes_in_column(task: Task, sheet: Sheet, column: int) -> list[str]:
    texts, lanes = sheet.table.texts(column), task.lanes
    names = {text: BLANK if task.is_blank(text) else task.perturbation(text) for text in dict.fromkeys(texts)}
    if "" in names and len(lanes) == 1 and set(names.values()) <= {None, lanes[0]}:
        names[""] = lanes[0]
    has_own = any(name in lanes for name in names.values())
    for text, name in names.items():
        if name is None or (name not in (BLANK, *lanes) and not has_own):
            cause = f"'{text}' is not a perturbation of '{task.experiment.id}', which has {listed(lanes)}."
            cause = cause + ("" if name else nearest(text, lanes)) if text else "the row has no perturbation."
            place = sheet.table.place(texts.index(text), column)
            if has_own and len(lanes) == 1 and text:
                own = next(text for text, name in names.items() if name in lanes)
                remedy = Remedy("only", f"{sheet.label(column)}={own}")
                raise UnsettledError(
                    f"{place}: {cause} If such rows are of something else, leave them out with {remedy}.",
                    remedy,
                )
            raise sheet.table.refusal(cause, texts.index(text), column)
    return [names[text] or "" for text in texts]


def _lanes_of_titles(task: Task, sheet: Sheet, layout: Layout) -> list[str]:
    """A perturbation's name above the header, or on a line of its own, is that of the rows below it."""
    table, titles = sheet.table, {}
    if all(strip.perturbation for strip in layout.strips) and layout.strips:
        return [""] * len(table)
    above = {lane for text in table.preamble if (lane := titled_lane(task, text))}
    if (len(above) == 1 and len(task.lanes) == 1) or (
        len(above) == 1 and any(titled_lane(task, t) for t in sheet.asides.values())
    ):
        titles[0] = above.pop()
    elif len(task.lanes) == 1:
        titles[0] = task.lanes[0]
    titles |= {number: lane for number, text in sheet.asides.items() if (lane := titled_lane(task, text))}
    starts = list(titles)
    if not starts or table.rows[0] < starts[0]:
        raise table.refusal(
            f"'{task.experiment.id}' covers {listed(task.lanes)}, "
            "so its result needs a 'perturbation' column."
        )
    lanes = [titles[starts[bisect(starts, number) - 1]] for number in table.rows]
    if not set(lanes) & set(task.lanes):
        raise table.refusal(
            f"'{lanes[0]}' above the readings is not a perturbation of '{task.experiment.id}'."
        )
    return lanes


def titled_lane(task: Task, title: str) -> str | None:
    """Of "inhibitor", "# inhibitor" or "Treatment: inhibitor"."""
    return task.perturbation(title.rstrip(":").rpartition(":")[2].strip("# "))


def _lanes_of_wells(task: Task, sheet: Sheet, layout: Layout) -> list[str]:
    """A tidy export has a row for each well and time."""
    column = (
        layout.roles["well"]
        if "well" in layout.roles
        else sheet.take("well", "wells", "well position", "well positions")
    )
    if column is None:
        raise sheet.table.refusal(
            "a plate map is given, but there are no wells here. "
            "Export the plate with its wells' names and times."
        )
    marks = read_map(task)
    wells = [well_name(cell) or "" for cell in sheet.table.columns[column]]
    sheet.table.refuse_any(np.array(wells) == "", column, "a well's name is needed here")
    keep(task, sheet, (well in marks.lanes for well in wells), "of other wells")
    wells = [well for well in wells if well in marks.lanes]
    for name, values in marks.conditions.items():
        layout.conditions[name] = add_column(sheet, name, (values[well] for well in wells))
    return [marks.lanes[well] for well in wells]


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
