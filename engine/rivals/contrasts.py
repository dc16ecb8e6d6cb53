"""The live models' curves for an experiment. Where they part is the reason to buy it."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.situation import Rival
from engine.fit.curves import bands_of, time_grid
from engine.fit.forward import forward_of
from engine.problem.dose_responses import lane_label
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.record.ids import base_id
from engine.record.models import LIVE, Contrast
from engine.solve.simulator import Request

_MOST_MODELS, _MOST_CURVES = 4, 4
_MEMBERS = 200
_MOST_MARKED = 48  # of a curve's reading times


def contrasts(rivals: Sequence[Rival], experiment: Experiment) -> list[Contrast]:
    """The curves on which they differ most come first. There are none where only one model is live."""
    live = [rival for rival in rivals if rival.probability >= LIVE][:_MOST_MODELS]
    if len(live) < 2 or experiment.series[0].noise.distribution == "exact":
        return []
    grids = [time_grid(series.protocol, series.times) for series in experiment.series]
    bands = {rival.name: _bands(rival, experiment, grids) for rival in live}
    apart = [_separation([own[k] for own in bands.values()]) for k in range(len(grids))]
    found = []
    for k in np.argsort(np.negative(apart), kind="stable")[:_MOST_CURVES]:
        series, read = experiment.series[k], np.unique(experiment.series[k].times)
        found.append(
            Contrast(
                perturbation=lane_label(series),
                observable=series.observable,
                times=grids[k].tolist(),
                read=read[:: 1 + len(read) // _MOST_MARKED].tolist(),
                bands={
                    name: [[float(f"{v:.4g}") for v in row] for row in own[k]] for name, own in bands.items()
                },
            )
        )
    return found


def _bands(rival: Rival, experiment: Experiment, grids: Sequence[Floats]) -> list[Floats]:
    problem, belief = rival.posterior.problem, rival.belief
    curves = find_experiment(problem, base_id(experiment.id), experiment.settings).series
    requests = [Request(s.protocol, s.formula, grid) for s, grid in zip(curves, grids, strict=True)]
    plan = forward_of(problem, curves).simulator.plan(requests, len(problem.unknowns))
    values = plan.solve(
        rival.posterior.space.for_new_result(belief.members[:_MEMBERS]), belief.accuracy
    ).values
    parts = np.split(bands_of(values), np.cumsum(list(map(len, grids)))[:-1], axis=1)
    return [part * (series.noise.individuals or 1) for part, series in zip(parts, curves, strict=True)]


def _separation(bands: Sequence[Floats]) -> float:
    """The widest gap between the models' medians, in units of their bands' mean width."""
    low, middle, high = np.nan_to_num(np.stack(bands, axis=1))
    return float(np.ptp(middle, axis=0).max() / ((high - low).mean() + 1e-300))
