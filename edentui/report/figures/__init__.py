"""The figures of a run. The report, `eden report --figures` and `study.plot` all draw from this table.

A kind of figure is a function from the run's findings to charts. One that has no panels is left out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from edentui.report.figures import (
    answers,
    corner,
    fit,
    intervals,
    models,
    predictions,
    profiles,
    progress,
    subjects,
)
from edentui.report.figures.chart import Chart
from edentui.report.findings import Findings
from engine.errors import InputError

MOST_PANELS = 144  # past this, a figure or a page is slow to make and nobody reads it


@dataclass(frozen=True)
class FigureKind:
    charts: Callable[..., Iterable[Chart]]
    needs: str  # what a run lacks, if it has no such figure
    of_unknowns: bool = False  # `charts` then takes their names; otherwise names pick panels
    needs_fit: bool = True


KINDS = {
    "fit": FigureKind(fit.charts, "readings with noise, which are not subjects'"),
    "subjects": FigureKind(subjects.charts, "readings of subjects"),
    "vpc": FigureKind(subjects.checks, "readings of several subjects"),
    "models": FigureKind(models.charts, "rival models"),
    "rivals": FigureKind(models.fits_of_the_others, "rival models, and readings"),
    "contrasts": FigureKind(models.contrasts, "a proposal or an order on which rival models differ"),
    "predictions": FigureKind(predictions.charts, "[predictions] in its campaign"),
    "intervals": FigureKind(intervals.charts, "an unknown", of_unknowns=True),
    "corner": FigureKind(corner.charts, "an unknown that is not known exactly", of_unknowns=True),
    "profiles": FigureKind(profiles.charts, "profiles of its latest fit, which `eden profile` computes"),
    "hidden": FigureKind(predictions.hidden_states, "a time course that leaves some state unread"),
    "progress": FigureKind(progress.charts, "a fit"),
    "plan": FigureKind(answers.plans, "money to spend"),
    "spending": FigureKind(progress.spending, "a purchase", needs_fit=False),
}


def charts_of(found: Findings, kind: str, names: Sequence[str] = ()) -> list[Chart]:
    """With `names`, only of those unknowns, or only the panels of those data sets, observables and so on."""
    if kind not in KINDS:
        raise InputError(f"There is no figure '{kind}'. The kinds are {', '.join(KINDS)}.")
    entry = KINDS[kind]
    if entry.needs_fit and not found.state.fits:
        return []
    if entry.of_unknowns:
        _check(names, [report["name"] for report in found.summary["parameters"]], kind)
        charts = list(entry.charts(found, names))
    else:
        charts = list(entry.charts(found))
        if names and any(chart.panels for chart in charts):
            _check(names, [name for chart in charts for panel in chart.panels for name in panel.names], kind)
            charts = [replace(c, panels=[p for p in c.panels if set(names) & set(p.names)]) for c in charts]
    return [chart.spread_out() for chart in charts if chart.panels]


def whole_chart(found: Findings, kind: str, names: Sequence[str]) -> Chart:
    """All of one kind in a single chart, which is not cut into pages."""
    if not (charts := charts_of(found, kind, names)):
        raise InputError(f"This run has no figure '{kind}', which needs {KINDS[kind].needs}.")
    panels = [panel for chart in charts for panel in chart.panels]
    if len(panels) > MOST_PANELS:
        raise InputError(
            f"The figure '{kind}' has {len(panels):,} panels, and one figure holds {MOST_PANELS}. Name those "
            f"to draw, as in plot('{kind}', {panels[0].names[0]!r}), or write all with report(figures=...)."
        )
    roomiest = max(charts, key=lambda chart: chart.layout.height)
    left = max(chart.layout.left for chart in charts)
    return replace(roomiest, panels=panels, layout=replace(roomiest.layout, left=left))


def _check(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    if strangers := [name for name in names if name not in known]:
        listed = list(dict.fromkeys(known))
        shown = ", ".join(listed[:30]) + ", and more" * (len(listed) > 30)
        raise InputError(f"The figure '{kind}' has no '{strangers[0]}'. It has {shown}.")
