"""Whether a table has the observables that were ordered."""

from engine.problem.results.labels import INDEX, REPLICATE, SUBJECT
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet, is_quantity
from engine.problem.results.task import Task, listed
from engine.record.options import Remedy, UnsettledError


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
        each = ", once for each replicate" if len(numeric) > len(absent) else ""
        message = (
            f"{table.name}: {lack}. {table.listing()} Say which column holds it with {remedy}{each}.{gap}"
        )
        raise UnsettledError(message, remedy, *(choice for choice in choices if choice != remedy))
    if not given or is_count:
        raise table.refusal(f"{lack}. {table.listing()}{gap}")
    for other in task.problem.experiments.values():
        if {series.observable for series in other.series} == given:
            raise table.refusal(f"{lack}. Is this the result of another, such as '{other.id}'?{gap}")


def _may_hold_readings(sheet: Sheet, column: int) -> bool:
    heading = sheet.headings[column]
    is_label = (
        REPLICATE.fullmatch(heading.name) or INDEX.fullmatch(heading.name) or SUBJECT.fullmatch(heading.name)
    )
    is_other = is_label or heading.time or heading.statistic not in ("", "mean")
    return not is_other and any(map(is_quantity, sheet.table.columns[column]))
