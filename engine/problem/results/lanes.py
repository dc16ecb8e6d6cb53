"""Each row's perturbation: from a column, from the title above it, or from its well."""

from bisect import bisect

import numpy as np

from engine.errors import nearest
from engine.problem.results.layout import Layout
from engine.problem.results.plate_map import read_map
from engine.problem.results.sheet import Sheet, add_column, keep
from engine.problem.results.task import BLANK, Task, listed
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import is_number
from engine.tables.wells import well_name


def lanes_of_rows(task: Task, sheet: Sheet, layout: Layout) -> list[str]:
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
    column = layout.roles["perturbation"] if "perturbation" in layout.roles else sheet.take("perturbation")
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
    has_sections = any(titled_lane(task, text) for text in sheet.asides.values())
    if len(above) == 1 and (len(task.lanes) == 1 or has_sections):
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
    if marks.subjects:
        layout.roles["subject"] = add_column(sheet, "subject", (marks.subjects[well] for well in wells))
    return [marks.lanes[well] for well in wells]
