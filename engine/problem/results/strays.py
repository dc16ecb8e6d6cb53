"""The columns that nothing explains. Rows are replicates only if nothing tells them apart."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from engine.arrays import Floats
from engine.problem.results.labels import DATES, INDEX, REPLICATE, SUBJECT
from engine.problem.results.layout import Layout
from engine.problem.results.sections import check_sections
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import BLANK, Task, listed
from engine.problem.variation import several_subjects
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import is_number, split_measure
from engine.tables.units import looks_like_unit
from engine.tables.wells import well_name

_SETTING = re.compile(
    r"\b(dos\w+|conc\w*|inducer|drug|temp\w*|ph|weight|wt|dilution\w*|treat\w+|condition|strain|genotype|group"
    r"|medi(um|a)|compound|cmt|dvid|channel|wavelength|stat\w*|day|date|qc|flag\w*|exclude\w*|valid|outlier)\b"
)
_CENSORING = ("censored", "censoring", "cens", "blq")
# Two sets of rows differ if this share of their pairs differ the same way, by this much in the median.
_MOST, _CLEARLY = 0.8, 0.1
_GROSSLY = 0.35  # or by this much, either way
_COMPARED_LEVELS = 12


def check_strays(task: Task, sheet: Sheet, layout: Layout, times: Floats) -> Sequence[Hashable]:
    """Gives each row's key: all that tells it from the others, its label included."""
    table = sheet.table
    subjects = _subjects(task, sheet, layout)
    told = [
        layout.roles.get("perturbation"),
        layout.roles.get("observable"),
        *layout.conditions.values(),
        *subjects,
    ]
    keys = list(zip(times.tolist(), *(table.columns[c] for c in told if c is not None), strict=True))
    labels = [layout.roles[role] for role in ("replicate", "well") if role in layout.roles]
    _check_flags(sheet)
    causes: list[str] = []
    remedies: list[Remedy] = []
    for column in sorted(sheet.free):
        texts, label = table.texts(column), sheet.label(column)
        values = list(dict.fromkeys(texts))
        if values == [""]:
            continue
        if _labels_replicates(sheet, column, values):
            labels.append(column)
        elif len(values) == 1 and not (task.is_blank(values[0]) or task.is_blank(label)):
            task.ignored.append(f"{label} (always {values[0][:40]})")
        elif _numbers_rows(sheet, column, values):
            task.ignored.append(f"{label} (it numbers the rows)")
        else:
            cause, offered = _advice(task, sheet, layout, column, keys, times)
            causes.append(f"{table.place(column=column).removeprefix(table.name + ', ')}: {cause}")
            remedies += offered
    if causes:
        task.doubt(UnsettledError(f"{table.name}, {' Also '.join(causes[:5])}", *remedies))
    labelled = list(zip(keys, *(table.columns[c] for c in labels), strict=True))
    check_sections(task, sheet, labelled, times)
    return labelled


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
    """The column of subjects, if there is one. Several subjects are never replicates."""
    table, headings, has_subjects = sheet.table, sheet.headings, task.problem.has_subjects
    named = [column for column in sorted(sheet.free) if SUBJECT.fullmatch(headings[column].name)]
    named += [column for column in sorted(sheet.free) if headings[column].name == "id"]
    for column in [layout.roles.pop("subject")] if "subject" in layout.roles else named:
        texts = table.texts(column)
        subjects = [subject for subject in dict.fromkeys(texts) if subject]
        numbers_rows = headings[column].name == "id" and len(subjects) == len(texts)
        if has_subjects and subjects:
            table.refuse_any(np.array(texts) == "", column, "a subject is needed here")
            layout.roles["subject"] = column
        elif len(subjects) > 1 and not numbers_rows:
            cause = several_subjects(task.problem, len(subjects))
            task.doubt(table.refusal(cause, texts.index(subjects[1]), column))
        else:
            continue
        sheet.free.discard(column)
        return [column]
    return []


def _differ_only_in_number(values: Sequence[str]) -> bool:
    """ "r1" and "r2" do. "ctrl 1" and "drug 1" do not, nor do "0.5" and "10 µM"."""
    stems = {re.sub(r"\d+", "", value) for value in values}
    return len(stems) == 1 and not any(
        split_measure(value) or re.search(r"\d[.,]\d", value) for value in values
    )


def _labels_replicates(sheet: Sheet, column: int, values: list[str]) -> bool:
    if not REPLICATE.fullmatch(sheet.headings[column].name):
        return False
    given = [value for value in values if value]
    if any(_SETTING.search(re.sub(r"[\d_]", " ", value.casefold())) for value in given if "day" not in value):
        return False  # "dose 1" and "dose 10"
    lettered = all(
        re.fullmatch(r"(?i)(rep\w* ?)?([a-z]|[ivx]+)", value) or well_name(value) for value in given
    )
    return lettered or _differ_only_in_number(given)


def _numbers_rows(sheet: Sheet, column: int, values: list[str]) -> bool:
    name = sheet.headings[column].name
    if not INDEX.fullmatch(name) or len(values) < len(sheet.table) or not _differ_only_in_number(values):
        return False
    whole = (sheet.table.whole or sheet.table).texts(column)
    numbers = [int(text) for text in whole if text.isascii() and text.isdigit() and len(text) < 12]
    if not numbers:
        return bool(name)
    return max(numbers) - (min(numbers) if name else 0) < 2 * len(whole)  # doses would leave gaps


def _advice(
    task: Task, sheet: Sheet, layout: Layout, column: int, keys: Sequence[object], times: Floats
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
    is_calendar = heading.time or heading.name in DATES
    if is_calendar and _times_start_again(texts, times):
        advice = " The times start again with it, so write the whole time since the start in one column."
        return cause + advice, []
    return f"{cause}{as_setting} If it does not matter: {ignore}.", [setting, ignore]


def _times_start_again(texts: list[str], times: Floats) -> bool:
    changes = np.array(texts[1:]) != np.array(texts[:-1])
    return bool((changes & (np.diff(times) < 0)).any())


def _groups_differ(sheet: Sheet, layout: Layout, keys: Sequence[object], texts: list[str]) -> bool:
    for strip in layout.strips:
        groups: dict[str, dict[object, float]] = defaultdict(dict)
        for key, text, cell in zip(keys, texts, sheet.table.columns[strip.column], strict=True):
            if is_number(cell) and (value := abs(sheet.table.read(cell, 0, strip.column)[0])):
                groups[text][key] = value
        for one, other in combinations(list(groups.values())[:_COMPARED_LEVELS], 2):
            gaps = np.array([(one[k] - other[k]) / max(one[k], other[k]) for k in one.keys() & other.keys()])
            is_steady = len(gaps) > 0 and max(np.mean(gaps > 0), np.mean(gaps < 0)) >= _MOST
            if len(gaps) and np.median(abs(gaps)) > (_CLEARLY if is_steady and len(gaps) > 2 else _GROSSLY):
                return True
    return False
