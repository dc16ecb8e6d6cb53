"""Which curves share a panel, and what each panel is called."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edentui.report.figures.series import ShownCurve
from edentui.terminal.text import number
from engine.record.curves import Curve

_MOST_LANES = 24  # in a panel


def shown_as(curves: Sequence[Curve]) -> list[ShownCurve]:
    """Each with a title of its own. The lanes of one gel, each read once, come together in one panel."""
    groups: dict[object, list[Curve]] = defaultdict(list)
    lanes_of: dict[str, set[str]] = defaultdict(set)
    for curve in curves:
        times = set(curve.readings[0].tolist())
        is_lane = len(times) == 1 and not curve.dose and curve.kind == "measured" and curve.count
        groups[(_gel_of(curve), curve.observable, curve.variant, *times) if is_lane else curve].append(curve)
        lanes_of[curve.source].add(curve.perturbation)
    found = []
    for group in groups.values():
        for start in range(0, len(group), _MOST_LANES):
            part = group[start : start + _MOST_LANES]
            found.append(_gel(part) if len(group) > 1 else _single(part[0], len(lanes_of[part[0].source])))
    return _told_apart(found)


def _gel_of(curve: Curve) -> str:
    """PEtab makes a data set of each condition. Its gels are told by their scaling unknowns alone."""
    return "" if curve.source == curve.perturbation else curve.source


def _single(curve: Curve, lanes: int) -> ShownCurve:
    perturbation, *details = curve.perturbation.replace(f"subject {curve.source}:", "subject ").split(", ")
    is_said = curve.source.partition("/")[0] == perturbation and (lanes == 1 or bool(details))
    parts = [curve.source, "" if is_said else perturbation, *details, curve.variant]
    return ShownCurve(curve, ", ".join(filter(None, parts)))


def _gel(lanes: Sequence[Curve]) -> ShownCurve:
    first, time = lanes[0], lanes[0].readings[0, 0]
    readings = [np.vstack([np.full(c.readings.shape[1], k), c.readings[1:]]) for k, c in enumerate(lanes)]
    curve = replace(
        first,
        times=np.arange(len(lanes), dtype=float),
        bands=np.transpose([lane.bands[:, -1] for lane in lanes]),  # a curve ends at its last reading
        readings=np.hstack(readings),
        residuals=np.hstack([lane.residuals for lane in lanes]),
        chi2=sum(lane.chi2 for lane in lanes),
        count=sum(lane.count for lane in lanes),
    )
    moment = "the steady state" if np.isinf(time) else f"time {number(time, 6)} {first.time_unit}".strip()
    title = ", ".join(filter(None, [_gel_of(first), first.variant, f"at {moment}"]))
    return ShownCurve(curve, title, [lane.perturbation for lane in lanes])


def _told_apart(found: Sequence[ShownCurve]) -> list[ShownCurve]:
    """Those that would look alike are numbered."""
    counts, seen = Counter((s.title, s.curve.observable) for s in found), Counter[tuple[str, str]]()
    numbered = []
    for series in found:
        seen[key := (series.title, series.curve.observable)] += 1
        suffix = f" ({seen[key]} of {counts[key]})" * (counts[key] > 1)
        numbered.append(replace(series, title=series.title + suffix))
    return numbered
