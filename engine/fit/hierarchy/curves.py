"""Each subject's fit, and the visual predictive check, for the dashboard and the report."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.fit.belief import Belief
from engine.fit.curves import bands_of, thinned, time_grid, units_of
from engine.fit.hierarchy.subjects import Subjects
from engine.fit.likelihood.groups import Stretch
from engine.fit.posterior import Posterior
from engine.record.curves import Curve
from engine.solve.simulator import Request

_DRAWN_MEMBERS, _SINGLE_MEMBERS = 40, 4
_SIMULATED_STUDIES = 200
_PERCENTILES = (10, 50, 90)
_MOST_BINS, _FEWEST_IN_A_BIN = 12, 10


def population_curves(posterior: Posterior, belief: Belief) -> list[Curve]:
    assert belief.subjects is not None
    subjects = Subjects(posterior.problem, posterior.data, belief.accuracy)
    members = belief.members[: belief.subjects.shape[1]]
    centre = np.tile(subjects.space.prior.centre, (len(members), 1))
    points = subjects.space.adopt(dict(zip(belief.names, members.T, strict=True)), centre)
    vectors = subjects.vectors(points, subjects.unbounded(belief.subjects))
    curves = [*_checks(subjects, points), *_fits(subjects, vectors[:_DRAWN_MEMBERS])]
    return [replace(curve, **units_of(posterior.problem, curve.observable)) for curve in curves]


def _readings(stretches: list[Stretch]) -> Floats:
    return np.concatenate([[s.times, s.values, np.full(len(s.times), s.censored)] for s in stretches], axis=1)


def _fits(subjects: Subjects, vectors: Floats) -> Iterator[Curve]:
    by_series = defaultdict(list)
    for stretch in subjects.stretches:
        by_series[stretch.series].append(stretch)
    requests = [
        Request(s.protocol, s.formula, time_grid(s.protocol, s.times), own[0].columns)
        for s, own in by_series.items()
    ]
    values = (
        subjects.forward.simulator.plan(requests, subjects.width).solve(vectors, subjects.accuracy).values
    )
    bands, end = bands_of(values), 0
    for (series, stretches), request in zip(by_series.items(), requests, strict=True):
        own, factor = slice(end, end := end + len(request.times)), series.noise.individuals or 1
        label = f"subject {subjects.names[stretches[0].owner]}"
        labels = subjects.stretches[stretches[0]].name, "subject", label, series.observable
        singles = factor * values[:_SINGLE_MEMBERS, own]
        yield Curve(*labels, request.times, factor * bands[:, own], singles, thinned(_readings(stretches)))


@np.errstate(all="ignore")
def _checks(subjects: Subjects, points: Floats) -> Iterator[Curve]:
    """The study is simulated again with new subjects, and its percentiles are set beside the real ones.

    Readings are scaled to the typical curve of their bin of time (Bergstrand et al. 2011), so that subjects
    with other doses and covariates can be compared.
    """
    rng, observer = np.random.default_rng(0), subjects.observer
    points = points[np.arange(_SIMULATED_STUDIES) % len(points)]
    typical, spreads = subjects.distribution(points)
    own = typical + spreads * rng.standard_normal((len(typical), len(points), len(subjects.names)))
    values = subjects.solve(points, own).values
    usual = subjects.solve(
        points.mean(axis=0)[None], np.broadcast_to(typical.mean(axis=1)[:, None], own[:, :1].shape)
    ).values[0]
    groups = defaultdict(list)
    for stretch, data_set in subjects.stretches.items():
        if not stretch.series.noise.kind.is_joint:
            groups[data_set.name, stretch.series.observable].append(stretch)
    for (name, observable), stretches in groups.items():
        if len({stretch.owner for stretch in stretches}) < 2:
            continue
        times, real, sides = _readings(stretches)
        drawn = np.hstack([s.series.noise.kind.draw(observer.expected(values, s), rng) for s in stretches])
        # What the assay could not tell apart is not told apart in the simulations either.
        limits = real[sides < 0].max(initial=-np.inf), real[sides > 0].min(initial=np.inf)
        studies = np.clip(np.vstack([real, drawn[np.isfinite(drawn).all(axis=1)]]), *limits)
        expected = np.concatenate([usual[observer.positions[stretch]] for stretch in stretches])
        if len(studies) > 1:
            yield from _percentile_curves((name, "check"), observable, times, studies, expected)


def _percentile_curves(
    labels: tuple[str, str], observable: str, times: Floats, studies: Floats, expected: Floats
) -> Iterator[Curve]:
    """The first of the `studies` is the real one."""
    count = int(np.clip(len(times) // _FEWEST_IN_A_BIN, 1, _MOST_BINS))
    edges = np.unique(times)
    if len(edges) > _MOST_BINS:
        edges = np.unique(np.sort(times)[np.arange(count) * len(times) // count])
    bins = np.searchsorted(edges, times, "right") - 1
    middles, found = np.empty(len(edges)), np.empty((len(_PERCENTILES), len(studies), len(edges)))
    for k in range(len(edges)):
        own = expected[bins == k]
        factors = np.median(own) / own if own.min() > 0 else 1.0
        middles[k], found[..., k] = (
            np.median(times[bins == k]),
            np.percentile(studies[:, bins == k] * factors, _PERCENTILES, axis=1),
        )
    for percentile, (real, *simulated) in zip(_PERCENTILES, found, strict=True):
        drawn, readings = np.array(simulated), np.array([middles, real, np.zeros(len(edges))])
        singles = drawn[np.arange(_SINGLE_MEMBERS) % len(drawn)]
        yield Curve(
            *labels, f"{percentile}th percentile", observable, middles, bands_of(drawn), singles, readings
        )
