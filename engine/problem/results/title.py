"""The text around a table. It is left out, unless it gives a unit or a setting."""

import re

from engine.problem.results.lanes import titled_lane
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import Task, listed
from engine.tables.times import TimeHeading
from engine.tables.units import is_other_scale, looks_like_unit, time_unit

_TIME_UNIT = re.compile(
    r"(\w+ )?\btime(?:s?(?: units?| (?:is |are )?(?:given )?in)[ :=,]+| ?course ?[(\[])(\w+)", re.IGNORECASE
)
_OTHER_TIME = re.compile(
    r"(?:(?:pre)?incubation|integration|exposure|settle|lag|read|retention|doubling) ", re.IGNORECASE
)
_UNIT = re.compile(r"(?:\bin |\bunits?[ :=,]+|[(\[])([^\s,;.)\]]+)", re.IGNORECASE)
_SETTING = re.compile(r"(\w+)(?: ?[(\[][^()\[\]]{1,20}[)\]])? ?[:=] ?[+-]?\d")


def check_title(task: Task, sheet: Sheet, layout: Layout) -> None:
    texts = sheet.table.preamble
    for name in _SETTING.findall(": ".join(text.rstrip(":") for text in texts)):
        if name in task.condition_names and name not in (*layout.conditions, *task.ordered):
            cause = (
                f"the text above the header gives {name} a value. Put it in a column {name}, or delete it."
            )
            task.doubt(sheet.table.refusal(cause))
    remarks = [*texts, *sheet.asides.values()]
    _take_time_unit(task, sheet, layout, remarks)
    _check_units_of_values(task, sheet, layout, [text for text in remarks if text not in sheet.above])
    if left_out := [text for text in texts if not titled_lane(task, text) and text not in sheet.above]:
        task.ignored.append(f"the text above the header ({listed(left_out[:2])})")


def _take_time_unit(task: Task, sheet: Sheet, layout: Layout, remarks: list[str]) -> None:
    words = (word for kind, word in _TIME_UNIT.findall(" ".join(remarks)) if not _OTHER_TIME.fullmatch(kind))
    units = list(filter(None, map(time_unit, words)))
    heading = sheet.headings[layout.roles["time"]] if "time" in layout.roles else None
    if units and heading and heading.time and not heading.time.unit:
        heading.time = TimeHeading(heading.time.certainty, units[0])


def _check_units_of_values(task: Task, sheet: Sheet, layout: Layout, remarks: list[str]) -> None:
    """ "All in mM" may speak of the readings, or of something else. Only a heading leaves no doubt."""
    units = list(filter(looks_like_unit, _UNIT.findall(" ".join(remarks))))
    for strip in layout.strips if "unit" not in layout.roles else ():
        for name in [strip.observable] if strip.observable else task.ordered:
            own = task.problem.units.get(name)
            others = [unit for unit in units if own and is_other_scale(unit, own)]
            if others and not sheet.headings[strip.column].unit:
                cause = (
                    f"the text around the table speaks of {others[0]}, and the campaign has {name} in {own}. "
                    f"Put the readings' unit in their heading, as in '{name} ({others[0]})'."
                )
                task.doubt(sheet.table.refusal(cause, column=strip.column))
