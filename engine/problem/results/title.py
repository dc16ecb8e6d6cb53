"""The text above a table. It is left out, unless it gives a unit of time or a setting."""

import re

from engine.problem.results.lanes import titled_lane
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import Task, listed
from engine.tables.times import TimeHeading
from engine.tables.units import time_unit

_TIME_UNIT = re.compile(r"\btimes?(?: units?| (?:is |are )?in)[ :=]+(\w+)", re.IGNORECASE)
_SETTING = re.compile(r"(\w+)(?: ?[(\[][^()\[\]]{1,20}[)\]])? ?[:=] ?[+-]?\d")


def check_title(task: Task, sheet: Sheet, layout: Layout) -> None:
    texts = sheet.table.preamble
    for name in _SETTING.findall(": ".join(text.rstrip(":") for text in texts)):
        if name in task.condition_names and name not in (*layout.conditions, *task.ordered):
            cause = (
                f"the text above the header gives {name} a value. Put it in a column {name}, or delete it."
            )
            task.doubt(sheet.table.refusal(cause))
    units = [unit for word in _TIME_UNIT.findall(" ".join(sheet.table.preamble)) if (unit := time_unit(word))]
    heading = sheet.headings[layout.roles["time"]] if "time" in layout.roles else None
    if units and heading and heading.time and not heading.time.unit:
        heading.time = TimeHeading(heading.time.certainty, units[0])
    if left_out := [text for text in texts if not titled_lane(task, text) and text not in sheet.above]:
        task.ignored.append(f"the text above the header ({listed(left_out[:2])})")
