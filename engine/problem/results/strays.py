"""The columns and blocks that nothing explains. Rows are replicates only if nothing tells them apart."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.results.columns import Layout
from engine.problem.results.rows import titled_lane
from engine.problem.results.shape import Sheet, is_quantity
from engine.problem.results.task import BLANK, Task, listed
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import folded, is_number, split_measure
from engine.tables.units import looks_like_unit
from engine.tables.wells import well_name

_NUMBER = r"(?: ?(?:id|no|nr|num|number|#))?"
_REPLICATE = re.compile(
    r"(?:(?:bio|biol|biological|tech|technical) ?)?"
    rf"(?:rep|repl|replicate|replicateid|replikat|repeat|run|trial|well|experiment|exp|wiederholung){_NUMBER}"
)
_INDEX = re.compile(rf"|#|no|nr|id|unnamed 0|(?:index|idx|row|obs|record|sample|tube|vial|cycle){_NUMBER}")
_SUBJECT = re.compile(
    rf"(?:subject|subj|usubjid|patient|individual|participant|animal|mouse|rat|donor){_NUMBER}"
)
_SETTING = re.compile(
    r"\b(dos\w+|conc\w*|inducer|drug|temp\w*|ph|weight|wt|dilution\w*|treat\w+|condition|strain|genotype|group"
    r"|medi(um|a)|compound|cmt|dvid|channel|wavelength|stat\w*|day|date|qc|flag\w*|exclude\w*|valid|outlier)\b"
)
_CENSORING = ("censored", "censoring", "cens", "blq")
# Two sets of rows differ if this share of their pairs differ the same way, by this much in the median.
_MOST, _CLEARLY = 0.8, 0.1
_COMPARED_LEVELS = 12


def check_coverage(task: Task, sheet: Sheet, layout: Layout) -> None:
    """An ordered observable may be left out, unless that points to a slip or to another experiment."""
    table, experiment = sheet.table, task.experiment
    is_long = "observable" in layout.roles
    names = table.texts(layout.roles["observable"]) if is_long else [s.observable for s in layout.strips]
    given = set(names) & set(task.ordered) if layout.strips else set()
    absent = [name for name in task.ordered if name not in given]
    is_count = experiment.series[0].noise.distribution == "count"
    if not absent or (
        given and (task.any_observable or (is_count and len(absent) == 1 and not layout.foreign))
    ):
        return
    lack = f"'{experiment.id}' measures {listed(task.ordered)}, but there is no {absent[0]}"
    if task.any_observable:
        lack, absent = "nothing here is an observable of the model", [task.sole_observable or "NAME"]
    elif layout.foreign:
        name, column = next(iter(layout.foreign.items()))
        raise table.refusal(
            f"{lack} and there is {name}. Is this another experiment's result?", column=column
        )
    gap = (
        ""
        if task.any_observable
        else f" If it was not measured, give it a {'row' if is_long else 'column'} with no value."
    )
    numeric = [c for c in sorted(sheet.free) if not is_long and _may_hold_readings(sheet, c)]
    if numeric:
        remedy = Remedy("column", f"{absent[0]}=HEADING", is_pattern=True)
        choices = [Remedy("column", f"{absent[0]}={sheet.label(c)}", absent[0] == "NAME") for c in numeric]
        # Only a heading that says "value" is safe to suggest: any other may be a dose or another channel.
        if len(numeric) == 1 and len(absent) == 1 and sheet.headings[numeric[0]].value_word:
            remedy = choices[0]
        message = f"{table.name}: {lack}. {table.listing()} Say which column holds it with {remedy}.{gap}"
        raise UnsettledError(message, remedy, *(choice for choice in choices if choice != remedy))
    if not given or is_count:
        raise table.refusal(f"{lack}. {table.listing()}{gap}")
    for other in task.problem.experiments.values():
        if {series.observable for series in other.series} == given:
            raise table.refusal(f"{lack}. Is this the result of another, such as '{other.id}'?{gap}")


def _may_hold_readings(sheet: Sheet, column: int) -> bool:
    heading = sheet.headings[column]
    is_label = (
        _REPLICATE.fullmatch(heading.name)
        or _INDEX.fullmatch(heading.name)
        or _SUBJECT.fullmatch(heading.name)
    )
    is_other = is_label or heading.time or heading.statistic not in ("", "mean")
    return not is_other and any(map(is_quantity, sheet.table.columns[column]))


def check_strays(task: Task, sheet: Sheet, layout: Layout, times: Floats) -> None:
    table = sheet.table
    told = [layout.roles.get("perturbation"), layout.roles.get("observable"), *layout.conditions.values()]
    keys = list(zip(times.tolist(), *(table.columns[c] for c in told if c is not None), strict=True))
    labels = [layout.roles[role] for role in ("replicate", "well") if role in layout.roles]
    _check_flags(sheet)
    labels += _subjects(task, sheet, layout)
    causes: list[str] = []
    remedies: list[Remedy] = []
    for column in sorted(sheet.free):
        texts, label = table.texts(column), sheet.label(column)
        values = list(dict.fromkeys(texts))
        if values == [""]:
            continue
        if _labels_replicates(sheet, column, values):
            labels.append(column)
        elif len(values) == 1 and not task.is_blank(values[0]):
            task.ignored.append(f"{label} (always {values[0][:40]})")
        elif _numbers_rows(sheet, column, values):
            task.ignored.append(f"{label} (it numbers the rows)")
        else:
            cause, offered = _advice(task, sheet, layout, column, keys)
            causes.append(f"{table.place(column=column).removeprefix(table.name + ', ')}: {cause}")
            remedies += offered
    if causes:
        task.doubt(UnsettledError(f"{table.name}, {' Also '.join(causes[:5])}", *remedies))
    _check_blocks(task, sheet, list(zip(keys, *(table.columns[c] for c in labels), strict=True)), times)


def _check_flags(sheet: Sheet) -> None:
    """A limit that is flagged in a column of its own would pass for a plain reading."""
    if (column := sheet.take(*_CENSORING)) is not None:
        flagged = [
            text.casefold() not in ("", ".", "0", "no", "false", "none") for text in sheet.table.texts(column)
        ]
        sheet.table.refuse_any(
            np.array(flagged), column, "a limit is written in the reading's own cell, as <0.1"
        )


def _subjects(task: Task, sheet: Sheet, layout: Layout) -> list[int]:
    """Refuses several subjects unless they are pooled. Gives their columns."""
    table, pooled = sheet.table, []
    named = [
        c
        for c in sorted(sheet.free)
        if _SUBJECT.fullmatch(sheet.headings[c].name) or sheet.headings[c].name == "id"
    ]
    for column in [layout.roles["subject"]] if "subject" in layout.roles else named:
        texts = table.texts(column)
        subjects = [subject for subject in dict.fromkeys(texts) if subject]
        if len(subjects) < 2 or (sheet.headings[column].name == "id" and len(subjects) == len(texts)):
            continue
        if not task.options.pool:
            raise UnsettledError(
                f"{table.place(texts.index(subjects[1]), column)}: "
                f"the result has {len(subjects)} subjects, and "
                f"variation between subjects is not modelled. {Remedy('pool')} treats them as replicates.",
                Remedy("pool"),
            )
        task.notes.append(f"The readings of {len(subjects)} subjects are pooled as replicates.")
        sheet.free.discard(column)
        pooled.append(column)
    return pooled


def _differ_only_in_number(values: Sequence[str]) -> bool:
    """ "r1" and "r2" do. "ctrl 1" and "drug 1" do not, nor do "0.5" and "10 µM"."""
    stems = {re.sub(r"\d+", "", value) for value in values}
    return len(stems) == 1 and not any(
        split_measure(value) or re.search(r"\d[.,]\d", value) for value in values
    )


def _labels_replicates(sheet: Sheet, column: int, values: list[str]) -> bool:
    if not _REPLICATE.fullmatch(sheet.headings[column].name):
        return False
    given = [value for value in values if value]
    lettered = all(
        re.fullmatch(r"(?i)(rep\w* ?)?([a-z]|[ivx]+)", value) or well_name(value) for value in given
    )
    return lettered or _differ_only_in_number(given)


def _numbers_rows(sheet: Sheet, column: int, values: list[str]) -> bool:
    name = sheet.headings[column].name
    if not _INDEX.fullmatch(name) or len(values) < len(sheet.table) or not _differ_only_in_number(values):
        return False
    whole = (sheet.table.whole or sheet.table).texts(column)
    numbers = [int(text) for text in whole if text.isascii() and text.isdigit() and len(text) < 12]
    return bool(name) or (len(numbers) > 0 and max(numbers) < 2 * len(whole))


def _advice(
    task: Task, sheet: Sheet, layout: Layout, column: int, keys: Sequence[object]
) -> tuple[str, list[Remedy]]:
    """Ignoring a column pools the rows that it tells apart, so that is only offered where they look alike."""
    heading, label, texts = sheet.headings[column], sheet.label(column), sheet.table.texts(column)
    values = list(dict.fromkeys(texts))
    samples = [value for value in values if not task.is_blank(value)]
    ignore, only = Remedy("ignore", label), Remedy("only", f"{label}=VALUE", is_pattern=True)
    if len(samples) < len(values):
        if len(samples) != 1:
            return "some rows are blanks. Mark the others with their perturbation's name.", []
        only, subtract = Remedy("only", f"{label}={samples[0]}"), Remedy("column", f"blank={label}")
        return f"some rows are blanks. Leave them out with {only}, or subtract them with {subtract}.", [
            only,
            subtract,
        ]
    if heading.perturbation == BLANK:
        subtract = Remedy("column", f"blank={label}")
        return f"these are blanks. Subtract them with {subtract}, or if that is done, {ignore}.", [
            subtract,
            ignore,
        ]
    cause = (
        f"it varies ({listed([repr(value[:20]) for value in values[:4]])}{', …' * (len(values) > 4)}) and "
        "is not understood."
    )
    is_numeric = all(is_number(value) for value in values if value)
    setting = Remedy("column", f"NAME={label}", is_pattern=True)
    as_setting = f" If it is a quantity of the model, name that: {setting}." if is_numeric else ""
    splits = len(set(zip(keys, texts, strict=True))) > len(set(keys))
    is_grouping = 2 * len(values) <= len(texts) or len(values) == 2
    sounds_set = _SETTING.search(heading.name) or looks_like_unit(heading.unit)
    if splits and is_grouping and (sounds_set or _groups_differ(sheet, layout, keys, texts)):
        choices = [Remedy("only", f"{label}={value}") for value in values[:_COMPARED_LEVELS] if value]
        advice = (
            f" Rows that differ in it are no replicates.{as_setting} To read the rows of one value: {only}."
        )
        return cause + advice, [setting, only, *choices]
    return f"{cause}{as_setting} If it does not matter: {ignore}.", [setting, ignore]


def _groups_differ(sheet: Sheet, layout: Layout, keys: Sequence[object], texts: list[str]) -> bool:
    for strip in layout.strips:
        groups: dict[str, dict[object, float]] = defaultdict(dict)
        for key, text, cell in zip(keys, texts, sheet.table.columns[strip.column], strict=True):
            if is_number(cell) and (value := abs(sheet.table.read(cell, 0, strip.column)[0])):
                groups[text][key] = value
        for one, other in combinations(list(groups.values())[:_COMPARED_LEVELS], 2):
            gaps = np.array([(one[k] - other[k]) / max(one[k], other[k]) for k in one.keys() & other.keys()])
            is_steady = len(gaps) > 0 and max(np.mean(gaps > 0), np.mean(gaps < 0)) >= _MOST
            if is_steady and abs(np.median(gaps)) > _CLEARLY and len(gaps) > 2:
                return True
    return False


def _check_blocks(task: Task, sheet: Sheet, keys: Sequence[object], times: Floats) -> None:
    """A title starts another block, and so does an empty row after which the times start again."""
    table, starts = sheet.table, sorted(sheet.asides)
    blocks: dict[int, list[int]] = defaultdict(list)
    for row, number in enumerate(table.rows):
        blocks[bisect(starts, number)].append(row)
    seen: set[object] = set()
    passed, latest = 0, -np.inf
    for count, rows in blocks.items():
        between = starts[passed:count]
        titles = [sheet.asides[number] for number in between if sheet.asides[number]]
        repeats = bool(seen & {keys[row] for row in rows})
        if seen and titles and not all(_is_known_title(task, title) for title in titles):
            runs_on = (
                len(titles) == len(between) and titles[-1].startswith("#") and times[rows].min() > latest
            )
            if not runs_on:
                task.doubt(_second_block(sheet, between[-1], f"'{titles[-1][:40]}'"))
        elif repeats and not titles and len(set(times[rows].tolist())) > 1:
            task.doubt(_second_block(sheet, between[-1], "an empty row or a second header"))
        seen.update(keys[row] for row in rows)
        passed, latest = count, max(latest, times[rows].max())
    remarks = [number for number, text in sheet.asides.items() if text and not _is_known_title(task, text)]
    task.ignored += [f"the text in row{'s' * (len(remarks) > 1)} {listed(remarks)}"] if remarks else []


def _is_known_title(task: Task, title: str) -> bool:
    stem = re.fullmatch(r"[# ]*(.*?)[ _#]*(?:\d+|\b[a-z]):?", folded(title))
    return bool(titled_lane(task, title) or (stem and _REPLICATE.fullmatch(stem[1])))


def _second_block(sheet: Sheet, number: int, mark: str) -> InputError:
    return InputError(
        f"{sheet.table.name}, row {number}: {mark} starts a second block of readings. "
        "Put above it the name of "
        "its perturbation, or 'replicate 2' if it repeats the first. If it is of something else, delete it."
    )
