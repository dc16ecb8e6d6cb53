"""What each column is for. It gets its role from its name or from the user's word, and from nothing else."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from engine.errors import InputError, nearest
from engine.problem.results.headings import NAME_HEADINGS, VALUE_HEADINGS, Heading, Vocabulary
from engine.problem.results.shape import Sheet
from engine.problem.results.task import BLANK, Task, is_reveal, listed
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import folded, split_heading
from engine.tables.times import stamp
from engine.tables.units import looks_like_unit, time_unit

_HELD_TIMES = 3  # a state that keeps its value over so many times was set, not measured


@dataclass
class Strip:
    """A column of readings. In a long table, each row names its observable.

    `statistics` has the columns with its "sd", "sem" and "n".
    """

    column: int
    observable: str | None
    perturbation: str | None
    is_mean: bool
    statistics: dict[str, int] = field(default_factory=dict)


@dataclass
class Layout:
    """`roles` has a column for some of `task.ROLES`, and for "unit" and "time unit". `foreign` has the
    columns of what the model knows and the experiment did not order."""

    roles: dict[str, int] = field(default_factory=dict)
    strips: list[Strip] = field(default_factory=list)
    conditions: dict[str, int] = field(default_factory=dict)
    foreign: dict[str, int] = field(default_factory=dict)


def find_layout(task: Task, sheet: Sheet) -> Layout:
    layout = Layout()
    _follow_user(task, sheet, layout)
    if "time" not in layout.roles and not is_reveal(task.experiment):
        _find_time(sheet, layout)
    values = [c for c in sorted(sheet.free) if _is_value(sheet.headings[c])]
    names = [name for name in NAME_HEADINGS if not Vocabulary(task).observable(name)]
    if values and "observable" not in layout.roles and (column := sheet.take(*names)) is not None:
        layout.roles["observable"] = column
    _find_units(sheet, layout)
    _find_start_values(task, sheet, layout)
    _find_strips(task, sheet, layout, values)
    _find_statistics(task, sheet, layout)
    for column in sorted(sheet.free):
        if name := _condition(task, sheet.headings[column]):
            _add_condition(sheet, layout, name, column)
    return layout


def _follow_user(task: Task, sheet: Sheet, layout: Layout) -> None:
    for text in task.options.ignore:
        for column in require_columns(sheet, text):
            sheet.free.discard(column)
            task.ignored.append(f"{sheet.label(column)} (as asked)")
    for name, texts in task.options.columns.items():
        is_observable = name in task.observable_names and name not in task.experiment.sweep
        if is_observable and not all(map(sheet.named, texts)) and _is_mentioned(sheet, name, texts):
            continue
        for column in (column for text in texts for column in require_columns(sheet, text)):
            heading = sheet.headings[column]
            if column not in sheet.free:
                raise sheet.table.refusal("two options speak of this column.", column=column)
            if is_observable or name == "value":
                heading.observable, heading.value_word = (name, None) if is_observable else (None, name)
                heading.rest, heading.replicate, heading.time = [], None, None
                heading.statistics = ["mean"] if heading.statistic == "mean" else []
            elif setting := task.started_by(name) or (name in task.condition_names and name != "n" and name):
                _add_condition(sheet, layout, setting, column)
            elif layout.roles.setdefault(name, column) != column:
                raise sheet.table.refusal(f"two columns cannot both be the {name}.", column=column)
            else:
                sheet.free.remove(column)


def _is_mentioned(sheet: Sheet, name: str, texts: list[str] | tuple[str, ...] | object) -> bool:
    """Whether the user's word for an observable starts several headings, or stands in a long table."""
    if any(heading.observable == name for heading in sheet.headings):
        return True
    named = (c for c, heading in enumerate(sheet.headings) if heading.name in NAME_HEADINGS)
    return any(folded(cell) in map(folded, texts) for c in named for cell in set(sheet.table.texts(c)))


def require_columns(sheet: Sheet, text: str) -> list[int]:
    if columns := sheet.named(text):
        return columns
    hint = nearest(text, filter(None, sheet.table.header))
    raise sheet.table.refusal(f"there is no column '{text}'.{hint} {sheet.table.listing()}")


def _find_time(sheet: Sheet, layout: Layout) -> None:
    """The surest heading, and of several the one with a unit. The others are compared with it later."""
    timed = {c: time for c in sorted(sheet.free) if (time := sheet.headings[c].time)}
    if timed:
        layout.roles["time"] = max(timed, key=lambda c: (timed[c].certainty, bool(timed[c].unit)))
        sheet.free.remove(layout.roles["time"])


def _find_units(sheet: Sheet, layout: Layout) -> None:
    while (column := sheet.take("time unit", "time units", "timeunit", "unit", "units")) is not None:
        of_time = "time" in layout.roles and all(map(time_unit, set(sheet.table.texts(column)) - {""}))
        role = "time unit" if of_time or "time" in sheet.headings[column].name else "unit"
        if layout.roles.setdefault(role, column) != column:
            raise sheet.table.refusal(
                "there are two columns of units. Put each in its heading.", column=column
            )


def _is_value(heading: Heading) -> bool:
    """ "Value", or a mean or a perturbation's name with no observable."""
    is_named = heading.value_word or heading.statistic == "mean" or heading.perturbation not in (None, BLANK)
    return bool(is_named) and not (heading.observable or heading.rest) and heading.statistic in ("", "mean")


def _find_start_values(task: Task, sheet: Sheet, layout: Layout) -> None:
    """A state's column is its readings, unless it is called so, or keeps each value for a whole curve."""
    times = sheet.table.columns[layout.roles["time"]] if "time" in layout.roles else ()
    measured = {sheet.headings[column].observable for column in sheet.free} - {None}
    for column in sorted(sheet.free):
        heading, cells = sheet.headings[column], sheet.table.columns[column]
        name = heading.observable
        if started := task.started_by(heading.text):
            _add_condition(sheet, layout, started, column)
        elif name in task.condition_names and not (heading.rest or heading.statistic):
            is_read = name in task.ordered and (
                not task.any_observable or name in task.options.columns or len(measured) < 2
            )
            is_set = name in task.experiment.sweep or name in task.experiment.settings
            if not is_read and (is_set or _is_held(cells, times)):
                _add_condition(sheet, layout, str(name), column)


def _is_held(cells: object, times: object) -> bool:
    held: dict[object, set[object]] = defaultdict(set)
    for cell, time in zip(cells, times, strict=False):
        held[cell].add(time)
    numbers = [re.sub(r"[0.,]", "", str(cell)) for cell in held]
    if not any(numbers) or not all(text == "" or text[0].isdigit() for text in numbers) or "" in held:
        return False  # nothing but zeros, limits or gaps is what an assay may well give
    shortest = min(map(len, held.values()))
    side_by_side = sum(map(len, held.values())) >= 2 * len(set(times))
    return (shortest >= _HELD_TIMES and len(held) == 1) or (shortest > 1 and side_by_side)


def _add_condition(sheet: Sheet, layout: Layout, name: str, column: int) -> None:
    if layout.conditions.setdefault(name, column) != column:
        raise sheet.table.refusal(f"two columns give {name}. Keep one.", column=column)
    sheet.free.remove(column)


def _condition(task: Task, heading: Heading) -> str | None:
    """Its name may be followed by a unit, as in "dose (mg)" or "dose_mg"."""
    name = split_heading(heading.text, ())[0]
    stem, unit = re.fullmatch(r"(.*?)(?:[ _]([^ _]+))?", name, re.DOTALL).groups()
    spellings = [name, name.replace(" ", "_"), *([stem] if unit and looks_like_unit(unit) else [])]
    return None if heading.time else next(filter(None, map(task.conditions.find, spellings)), None)


def _find_strips(task: Task, sheet: Sheet, layout: Layout, values: list[int]) -> None:
    headings = sheet.headings
    named = [
        column
        for column in sorted(sheet.free)
        if headings[column].observable
        and not headings[column].rest
        and headings[column].statistic in ("", "mean")
    ]
    is_long = "observable" in layout.roles
    if is_long or (task.sole_observable and not any(headings[c].observable in task.ordered for c in named)):
        # "Count" holds the readings only where nothing else does. Beside a mean, it is that mean's n.
        rank = {c: VALUE_HEADINGS.index(headings[c].value_word or "value") for c in values}
        best = [column for column in values if rank[column] == min(rank.values())]
        for column in best:
            headings[column].observable = None if is_long else task.sole_observable
        named = best if is_long else [*named, *best]
    groups: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for column in named:
        groups[headings[column].observable, headings[column].perturbation].append(column)
    for (observable, perturbation), columns in groups.items():
        if observable is not None and observable not in task.ordered:
            layout.foreign[observable] = columns[0]
            kept = []
        elif perturbation not in (None, BLANK, *task.lanes):
            kept = []
        else:
            kept = _replicates(task, sheet, columns)
        sheet.free -= set(columns)
        task.ignored += [_with_group(sheet, column) for column in columns if column not in kept]
        layout.strips += [Strip(c, observable, perturbation, headings[c].statistic == "mean") for c in kept]
    if not layout.strips and (others := [name for _, name in groups if name not in (None, *task.lanes)]):
        raise sheet.table.refusal(
            f"'{others[0]}' in the header is not a perturbation of '{task.experiment.id}'."
        )


def _with_group(sheet: Sheet, column: int) -> str:
    label, perturbation = sheet.label(column), sheet.headings[column].perturbation
    return f"{label} of {perturbation}" if perturbation and perturbation not in label else label


def _replicates(task: Task, sheet: Sheet, columns: list[int]) -> list[int]:
    """Of one observable's columns, those to read. A mean beside single readings only repeats them."""
    kept = [column for column in columns if not sheet.headings[column].statistic] or columns
    headings = [sheet.headings[column] for column in kept]
    name, numbers = (
        headings[0].observable or "value",
        sorted({each.replicate or 0 for each in headings} - {0}),
    )
    groups = list(dict.fromkeys(heading.group for heading in headings))
    if len(groups) > 1:
        cause = f"{name} stands under {listed([repr(group) for group in groups])}, so these are no replicates"
        remedy = "Head each with the name of its perturbation, or hand in each on its own"
        task.doubt(sheet.table.refusal(f"{cause}. {remedy}.", column=kept[1]))
    elif (
        numbers and (numbers[0] > 2 or numbers[-1] > 2 * len(numbers)) and not task.options.columns.get(name)
    ):
        remedy = Remedy("column", f"{name}=HEADING", is_pattern=True)
        cause = f"the numbers in the headings of {name} ({listed(numbers)}) do not count replicates"
        advice = f"If they are doses, give them a column of their own. Or name each column to read: {remedy}"
        task.doubt(UnsettledError(f"{sheet.table.place(column=kept[-1])}: {cause}. {advice}.", remedy))
    if len(kept) > 1:
        task.notes.append(f"{len(kept)} columns of {name} are taken as replicates.")
    return kept


def _find_statistics(task: Task, sheet: Sheet, layout: Layout) -> None:
    """One with no observable's name describes the readings to its left. A lone n describes every mean."""
    counts = []
    for column in sorted(sheet.free):
        heading = sheet.headings[column]
        kind = "n" if heading.value_word == "count" and not heading.statistic else heading.statistic
        if not kind or heading.rest or heading.time or not layout.strips:
            continue
        if kind == "n" and not heading.observable:
            counts.append(column)
            continue
        left = [strip for strip in layout.strips if strip.column < column]
        name = heading.observable or (left[-1].observable if left else "")
        lane = heading.perturbation or (left[-1].perturbation if left and not heading.observable else None)
        own = [strip for strip in layout.strips if (strip.observable, strip.perturbation) == (name, lane)]
        sheet.free.remove(column)
        is_beside = heading.observable or (
            left and not any(left[-1].column < c < column for c in layout.foreign.values())
        )
        if len(own) == 1 and kind in ("sd", "sem", "n") and is_beside and kind not in own[0].statistics:
            own[0].statistics[kind], own[0].is_mean = column, True
        else:
            task.ignored.append(_with_group(sheet, column))
    _attach_counts(sheet, layout, [layout.roles["n"]] if "n" in layout.roles else counts)


def _attach_counts(sheet: Sheet, layout: Layout, counts: list[int]) -> None:
    for strip in layout.strips:
        has_spread = any("±" in text or "+/-" in text for text in sheet.table.texts(strip.column))
        after = [column for column in counts if column > strip.column]
        if counts and (strip.is_mean or has_spread or "n" in layout.roles):
            strip.is_mean = True
            sheet.free.discard(strip.statistics.setdefault("n", after[0] if after else counts[-1]))


def missing_time(task: Task, sheet: Sheet) -> InputError:
    """A column of clock times or durations is named. Plain numbers could be anything."""
    table = sheet.table
    timed = [c for c in sorted(sheet.free) if all(map(stamp, table.columns[c]))]
    remedy = Remedy(
        "column", f"time={sheet.label(timed[0]) if len(timed) == 1 else 'HEADING'}", len(timed) != 1
    )
    others = [Remedy("column", f"time={sheet.label(column)}") for column in sorted(sheet.free)]
    message = f"{table.name}: there is no 'time' column. {table.listing()} Say which it is with {remedy}."
    return UnsettledError(message, remedy, *(other for other in others if other != remedy))
