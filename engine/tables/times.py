"""Times as labs write them: the headings of their columns, and what one cell says."""

import datetime
import math
import re
from typing import NamedTuple

from engine.tables.cells import Cell, folded, split_heading
from engine.tables.units import SECONDS, TIME_WORDS, time_unit

CLOCK = "h:mm:ss"  # its value is in seconds
TWO_FIELDS = "h:mm or mm:ss"  # its value is in the unit of the first field
MOMENT = "a date or a time of day"  # its value is in seconds, from no known start

_TIME = r"times?|zeit|zeitpunkt|temps|tiempo|tempo|tijd|tid|czas|aika|время|时间|時間|시간"
_UNIT = "|".join(sorted(TIME_WORDS, key=len, reverse=True))
_HEADING = re.compile(
    rf"(?:(?:elapsed|sampling|sample|incubation|run|kinetic|relative) ?)?(?:(?P<time>{_TIME})|t)"
    rf"(?P<point> ?points?)?(?: elapsed| (?:post|after|since) [a-z]+)?"
    rf"(?: ?(?:in |en )?(?P<unit>{_UNIT}))?"
)
_FORMATS = {
    "h:mm": "h",
    "hh:mm": "h",
    "h:min": "h",
    "m:ss": "min",
    "mm:ss": "min",
    "min:s": "min",
    "min:sec": "min",
}
_NUMBER = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(
    r"(?:(?P<d>\d{1,4})(?:\.| ?days?,? | ?d ))?(?P<h>\d{1,6}):(?P<min>[0-5]?\d)"
    r"(?::(?P<s>[0-5]?\d(?:[.,]\d+)?))?"
)
_STOPWATCH = re.compile(r"(\d{1,4}):([0-5]\d[.,]\d+)")  # only seconds have a fraction
_NUMBERED = re.compile(r"\d+ \((.+)\)|(?:t|time) ?= ?(\d.*[^\W\d])")  # "3 (0:20:00)" or "t = 20 min"
_HOURS_MINUTES = re.compile(r"(\d{1,4}) ?h ?([0-5]\d)m?")
_AMOUNT = re.compile(rf"({_NUMBER}) ?({_UNIT})\.? ?")
_AMOUNTS = re.compile(rf"(?:{_AMOUNT.pattern}){{2,4}}")
_WITH_UNIT = re.compile(rf"(?P<number>[+-]?[\d.,]+(?:e[+-]?\d+)?) ?(?P<unit>{_UNIT})\.?")
_UNIT_FIRST = re.compile(r"(?P<unit>day|week|tag|woche|jour|semaine) ?(?P<number>\d+)")
_TIME_OF_DAY = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))? ?([ap])\.?m\.?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ t].{1,30})?")
_DOTTED_DATE = re.compile(r"^(\d\d)\.(\d\d)\.(\d{4})")  # with points, the day always comes first
_STEADY = re.compile(r"steady[ _-]?state|equilibrium")


class TimeHeading(NamedTuple):
    """`certainty` is 2 for "time", 1 for "t" or "minutes", and 0 for "time point", which may only count."""

    certainty: int
    unit: str


class Stamp(NamedTuple):
    """`number` is still to be read, with the table's decimal mark, if it is text."""

    number: Cell
    unit: str


def time_heading(text: str) -> TimeHeading | None:
    name, bracket = split_heading(text, ())
    name, bracket = re.sub(r"[\s_.,:]+", " ", folded(name)).strip(), bracket.removeprefix("in ")
    unit = _FORMATS.get(bracket.casefold(), time_unit(bracket) or bracket)
    unit = "h" if unit in ("Std", "Std.") and name.startswith("zeit") else unit
    unit = "" if unit.count(":") == 2 else unit
    if match := _HEADING.fullmatch(name):
        unit = time_unit(match["unit"] or "") or unit
        if match["time"]:
            return TimeHeading(bool(unit) if match["point"] else 2, unit)
        # "T (°C)" is a temperature, and "ts" or "td" could be anything.
        is_time = (not unit or unit in SECONDS) and (name == "t" or " " in name)
        return TimeHeading(1, unit) if is_time else None
    if time_unit(name) and (len(name) > 1 or name == "h") and not bracket:
        return TimeHeading(1, TIME_WORDS[name])
    return None


def stamp(cell: Cell) -> Stamp | None:
    """What a cell says, if it is a time by its very form. A plain number is not."""
    if isinstance(cell, float) or len(cell) > 40:
        return None
    text = folded(cell)
    if match := _NUMBERED.fullmatch(text):
        return stamp(match[1] or match[2])
    if match := _STOPWATCH.fullmatch(text):
        return Stamp(_seconds([(match[1], "min"), (match[2], "s")]), "s")
    if match := _HOURS_MINUTES.fullmatch(text):
        return Stamp(_seconds([(match[1], "h"), (match[2], "min")]), "s")
    if match := _CLOCK.fullmatch(text):
        if not (match["s"] or match["d"]):
            return Stamp(int(match["h"]) + int(match["min"]) / 60, TWO_FIELDS)
        return Stamp(_seconds([(number or "0", unit) for unit, number in match.groupdict().items()]), CLOCK)
    if match := _WITH_UNIT.fullmatch(text) or _UNIT_FIRST.fullmatch(text):
        return Stamp(match["number"], TIME_WORDS[match["unit"]])
    if _AMOUNTS.fullmatch(text):
        return Stamp(_seconds(_AMOUNT.findall(text)), "s")
    if match := _TIME_OF_DAY.fullmatch(text):
        hours = int(match[1]) % 12 + 12 * (match[4] == "p")
        return Stamp(3600.0 * hours + 60 * int(match[2]) + int(match[3] or 0), MOMENT)
    if _STEADY.fullmatch(text):
        return Stamp(math.inf, "")
    dated = _DOTTED_DATE.sub(r"\3-\2-\1", cell)
    return _moment(dated) if _DATE.fullmatch(dated.lower()) else None


def _seconds(amounts: list[tuple[str, str]]) -> float:
    return sum(float(number.replace(",", ".")) * SECONDS[TIME_WORDS[unit]] for number, unit in amounts)


def _moment(text: str) -> Stamp | None:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    return Stamp(moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp(), MOMENT)
