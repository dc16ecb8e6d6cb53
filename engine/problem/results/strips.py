"""The columns that hold readings, and those with their SDs and counts."""

from collections import defaultdict

from engine.problem.results.headings import VALUE_HEADINGS, Heading
from engine.problem.results.layout import Layout, Strip
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import BLANK, Task, is_reveal, listed
from engine.record.options import Remedy, UnsettledError


def find_strips(task: Task, sheet: Sheet, layout: Layout, values: list[int]) -> None:
    headings = sheet.headings
    # A column named after an unknown is no setting, and no reading unless unknowns are what is measured.
    measurable = (
        task.observable_names if is_reveal(task.experiment) else [*task.ordered, *task.problem.observables]
    )
    named = [
        column
        for column in sorted(sheet.free)
        if headings[column].observable in measurable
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
            kept: list[int] = []
        elif perturbation not in (None, BLANK, *task.lanes):
            kept = []
        else:
            kept = _replicates(task, sheet, columns)
        sheet.free -= set(columns)
        task.ignored += [_with_group(sheet, column) for column in columns if column not in kept]
        layout.strips += [Strip(c, observable, perturbation, _is_mean(headings[c])) for c in kept]
    if not layout.strips and (others := [name for _, name in groups if name not in (None, *task.lanes)]):
        raise sheet.table.refusal(
            f"'{others[0]}' in the header is not a perturbation of '{task.experiment.id}'."
        )


def _is_mean(heading: Heading) -> bool:
    return heading.statistic == "mean" or heading.size is not None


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
        advice = "Head each with the name of its perturbation, or hand in each on its own"
        task.doubt(sheet.table.refusal(f"{cause}. {advice}.", column=kept[1]))
    elif (
        len(kept) > 1
        and numbers
        and (numbers[0] > 2 or numbers[-1] > 2 * len(numbers))
        and not task.options.columns.get(name)
    ):
        remedy = Remedy("column", f"{name}=HEADING", is_pattern=True)
        cause = f"the numbers in the headings of {name} ({listed(numbers)}) do not count replicates"
        advice = f"If they are doses, give them a column of their own. Or name each column to read: {remedy}"
        task.doubt(UnsettledError(f"{sheet.table.place(column=kept[-1])}: {cause}. {advice}.", remedy))
    if len(kept) > 1:
        task.notes.append(f"{len(kept)} columns of {name} are taken as replicates.")
    return kept


def find_statistics(task: Task, sheet: Sheet, layout: Layout) -> None:
    """One with no observable's name describes the readings to its left. A lone n describes every mean."""
    counts = []
    for column in sorted(sheet.free):
        heading = sheet.headings[column]
        kind = "n" if heading.value_word == "count" and not heading.statistic else heading.statistic
        if not kind or heading.rest or heading.time or not layout.strips:
            continue
        if kind != "n" and not heading.observable and heading.text in task.condition_names:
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
