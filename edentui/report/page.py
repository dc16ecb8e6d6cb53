"""Gathers what the report says, and fills in its template."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from typing import Any

import jinja2

from edentui.report import charts
from edentui.report.drawing import house_style
from edentui.report.panels import gallery
from edentui.report.profiles import profile_panels
from edentui.report.purchases import stories
from edentui.terminal import falloff, text, wording
from engine.record.curves import Curve
from engine.record.events import Fitted
from engine.record.ids import spell_settings
from engine.record.profiles import stored_profiles
from engine.record.reports import Summary
from engine.record.run import RunDirectory

_MOST_INTERVALS_DRAWN = 80
_MOST_PLANES = 6


def render(run: RunDirectory) -> str:
    snapshot = run.snapshot()
    state = snapshot.state
    with house_style():
        return _template().render(
            state=state,
            status=snapshot.status.replace("_", " "),
            settings=asdict(state.settings),
            version=version("eden-plus"),
            why_idle=run.why_idle(state),
            stories=stories(run, state),
            spending=charts.spending(state) if state.purchases else None,
            **(_findings(run, state.fits) if state.fits else {"summary": None}),
        )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edentui.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.plain(value) if type(value) is str else value,  # not the template's own
    )
    environment.filters |= {"number": text.number, "price": text.price, "percent": text.percent}
    environment.filters |= {"counted": text.counted, "change": wording.change, "moment": _moment}
    environment.globals |= {"wording": wording, "estimate_and_interval": text.estimate_and_interval}
    environment.globals |= {"falloff": falloff, "spell_settings": spell_settings}
    return environment.get_template("report.html")


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M %Z")


def _findings(run: RunDirectory, fits: Sequence[Fitted]) -> dict[str, Any]:
    fit = fits[-1]
    summary, curves = run.summary(fit), run.curves(fit)
    misfits = {(found["data_set"], found["observable"]) for found in summary["misfits"]}
    unknowns = wording.worst_first(summary)
    drawn = unknowns[:_MOST_INTERVALS_DRAWN]
    by_scale = ([report for report in drawn if report["log"] == log] for log in (True, False))
    return {
        "fit": fit,
        "summary": summary,
        "error_curves": _error_curves(fits),
        "unknowns": unknowns,
        "unknowns_drawn": len(drawn),
        "intervals": [charts.intervals(reports) for reports in by_scale if reports],
        "planes": _planes(run, fit, summary),
        "profiles": profile_panels(stored_profiles(run, fit)),
        "measured": gallery(
            [c for c in curves if c.kind == "measured"],
            lambda c: c.source,
            misfits,
            summary.get("outliers", []),
        ),
        "hidden": gallery(_hidden_states(curves), lambda curve: curve.perturbation),
        "predicted": gallery([c for c in curves if c.kind == "prediction"], lambda curve: curve.source),
        "summaries": wording.predicted_summaries(summary),
    }


def _error_curves(fits: Sequence[Fitted]) -> dict[str, str]:
    """Against the truth where there is one. Otherwise the members' spread stands in for the error."""
    images = {}
    for aim in ("param", "pred"):
        scores: list[Any] = [fit.scores for fit in fits]
        if fits[-1].scores:
            bands = [score and score[f"members_{aim}"] for score in scores]
        else:
            bands = [getattr(fit, f"spread_{aim}") for fit in fits]
        if known := [k for k, band in enumerate(bands) if band]:
            truth = [scores[k][f"d_{aim}"] for k in known] if fits[-1].scores else None
            images[aim] = charts.error_curve([fits[k].round for k in known], [bands[k] for k in known], truth)
    return images


def _planes(run: RunDirectory, fit: Fitted, summary: Summary) -> list[str]:
    """The members over the two leading unknowns of each open combination."""
    pairs = [tuple(found["powers"])[:2] for found in summary["undetermined"] if len(found["powers"]) > 1]
    distinct = list({frozenset(pair): pair for pair in pairs}.values())[:_MOST_PLANES]
    reports = {report["name"]: report for report in summary["parameters"]}
    names, members = run.version_space(fit)
    return [
        charts.members_in_plane(reports[x], reports[y], members[:, [names.index(x), names.index(y)]])
        for x, y in distinct
    ]


def _hidden_states(curves: Sequence[Curve]) -> list[Curve]:
    """Results under one perturbation have the same hidden states: the longest curve stands for all."""
    longest: dict[tuple[str, str], Curve] = {}
    for curve in (curve for curve in curves if curve.kind == "hidden"):
        key = curve.perturbation, curve.observable
        if key not in longest or curve.times[-1] > longest[key].times[-1]:
            longest[key] = curve
    order = list(dict.fromkeys(perturbation for perturbation, _ in longest))
    return sorted(longest.values(), key=lambda curve: (order.index(curve.perturbation), curve.observable))
