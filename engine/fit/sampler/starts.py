"""Brings the chains to the posterior: from the last round's members, the prior and the search's optima."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.errors import SolveError
from engine.fit.sampler.evidence import rough_log_evidence
from engine.fit.sampler.islands import explore
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.optima import DOUBT, Optima
from engine.fit.sampler.resampling import normalised, systematic
from engine.fit.sampler.state import Draws, Target, joined
from engine.fit.sampler.tempering import (
    DRAWS_PER_CHAIN,
    Start,
    Tempered,
    from_approximation,
    from_optima,
    from_prior,
    greatest_evidence,
    temper,
)

_MOST_FOR_PRIOR = 16  # unknowns: with more, a start from the prior costs far more than one from the optima
_LEAST_SHARE = 0.04  # fewer chains would not get a map of their own


@dataclass(frozen=True, eq=False)
class Earlier:
    """An earlier fit's members, with those of one chain together."""

    points: Floats
    same: bool  # they are from this very posterior
    narrowed: bool  # it has only gained data since, so it lies within them
    start: Start | None = None  # if they are exactly the posterior of some of its data sets


def first_draws(
    mover: Mover,
    known: Optima,
    earlier: Earlier | None,
    seconds: float,
    with_islands: bool,
    report: Callable[[float], None],
) -> tuple[Draws, bool]:
    """Each start is tempered for up to `seconds`. The mover is left tuned to the draws.

    Also whether some of them have only spread out from an optimum, and so may lack the far parts of its mode.
    """
    if earlier and earlier.same and (resumed := _resumed(mover, earlier.points, known)):
        return resumed, False

    from_outside = _from_outside(mover, known, earlier, seconds, report)
    from_inside = _from_the_optima(mover, known, from_outside, seconds, with_islands, report)
    runs = from_outside + from_inside
    mover.known_modes = known.maps
    if not runs:
        raise SolveError(
            "The model can be solved at its best fit, but hardly anywhere near it. "
            "Check the bounds, and try the model with `eden simulate`."
        )
    inside_matters = greatest_evidence(from_inside) > greatest_evidence(from_outside) - DOUBT
    if len(runs) == 1 and mover.is_tuned_to(runs[0].approximation):
        return runs[0].draws, inside_matters
    return _pooled(mover, runs), inside_matters


def _from_outside(
    mover: Mover, known: Optima, earlier: Earlier | None, seconds: float, report: Callable[[float], None]
) -> list[Tempered]:
    """From the earlier members, and from the prior unless they suffice."""
    runs = []
    if earlier:
        start = earlier.start or from_approximation(mover, mover.approximate(earlier.points))
        if run := temper(mover, start, seconds, report):
            runs.append(run)
            if earlier.narrowed or mover.size > _MOST_FOR_PRIOR:
                return runs
    afforded = seconds / 3 if mover.cost.is_large else seconds  # then it arrives soon or not at all
    if run := temper(mover, from_prior(mover), afforded, report, needed=not known.maps):
        runs.append(run)
    return runs


def _from_the_optima(
    mover: Mover,
    known: Optima,
    others: list[Tempered],
    seconds: float,
    with_islands: bool,
    report: Callable[[float], None],
) -> list[Tempered]:
    """From those that the `others` lack: some as islands, and then the rest together."""
    runs = explore(mover, known, others, 2 * seconds) if with_islands else []
    if around_the_rest := known.missed([*others, *runs], untaken=True):
        afforded = seconds / 3 if runs else seconds
        if run := temper(mover, from_optima(mover, around_the_rest), afforded, report):
            runs.append(run)
    return runs


def _resumed(mover: Mover, members: Floats, known: Optima) -> Draws | None:
    """The chains go on from their own members, unless the search has since found a mode that they lack."""
    # Several for each chain, since the next maps are fitted to them until the chains have a history.
    rows = np.linspace(0, len(members) - 1, mover.chains * DRAWS_PER_CHAIN).astype(int)
    target = Target(mover.posterior)
    draws = mover.evaluate(target, members[rows])
    if not np.isfinite(draws.costs).all():
        return None
    mover.tune(target, members)
    log_evidence = rough_log_evidence(mover.geometry.approximation, draws)
    run = Tempered(draws.in_chains(mover.chains), np.array([log_evidence]), mover.geometry.approximation)
    if known.missed([run]):
        return None
    mover.known_modes = known.maps
    return run.draws


def _pooled(mover: Mover, runs: list[Tempered]) -> Draws:
    """Shares the chains out by evidence, generously: moves between modes then find their true weights."""
    rough = np.array([special.logsumexp(run.log_evidence) for run in runs]) / DOUBT
    rough[normalised(rough) < _LEAST_SHARE] = -np.inf
    sources = systematic(rough, mover.chains // 2, mover.rng)
    each = len(sources)
    draws = joined(
        [
            run.draws.halves[side][np.linspace(0, each - 1, np.sum(sources == k)).astype(int)]
            for side in (0, 1)
            for k, run in enumerate(runs)
        ]
    )
    mover.tune(Target(mover.posterior), draws.pooled.points)
    return draws
