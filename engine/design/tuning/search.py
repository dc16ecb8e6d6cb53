"""Finds the best design: a wide sample, coordinate exchange from its best, and then SLSQP.

Exchange (Meyer and Nachtsheim 1995) tries each number over its whole range, so it leaps between optima and
takes listed values. SLSQP follows ridges and the edges of constraints, along which exchange would crawl.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.arrays import Floats
from engine.design.tuning.judges import Judge, RegressionJudge
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.watch import ConstraintWatch, prices

_LEVELS, _TIME_LEVELS = 9, 24  # tried for a number in one pass; other times need no new solve
_SETTLED = 1e-3  # a pass that gains less than this share is the last
_AT_A_BOUND = 0.15  # the share of sampled values at each bound, where the best often are
_DIFFERENCE = 1e-3  # of a range: far above the solver's error, and far below any feature
_INSIDE = 3e-4  # of a typical margin: SLSQP may end a little outside what it is asked for
_MOST_ITERATIONS, _POLISHING_SECONDS = 60, 0.3
_PATIENCE, _STALLED = 12, 3e-4  # evaluations, and the share of the gain that they must bring
_PENALTY = 10.0  # on a slack, in judging progress: above any price that a limit is likely to have
_ZOOMS, _ZOOM_LEVELS = 6, 9
_STEPS_BACK = np.geomspace(0.004, 0.25, 7)  # shares of a range


@dataclass(eq=False)
class Landscape:
    """Designs must cost at most `money`. With `per_price`, the gain for each unit of it is what counts.

    `offsets` are added to the watch's margins, and `scales` divide them.
    """

    layout: DesignLayout
    judge: Judge
    watch: ConstraintWatch
    money: float
    per_price: bool = False
    offsets: Floats | float = 0.0
    scales: Floats | float = 1.0

    @property
    def seconds(self) -> float:
        return self.judge.seconds + self.watch.seconds

    def worth(self, designs: Floats) -> Floats:
        gains = self.judge.gains(designs)
        return (
            gains * self.money / (prices(self.layout, designs) + 1e-6 * self.money)
            if self.per_price
            else gains
        )

    def unit(self, design: Floats) -> float:
        """What changes of worth are measured in: the worth itself, up to that of a gain of 1."""
        return float(abs(self.worth(design[None])[0]) / max(self.judge.gains(design[None])[0], 1))

    def slack(self, designs: Floats) -> Floats:
        """[design, limit]: none may be negative."""
        slack = ((self.watch.margins(designs) + self.offsets) / self.scales).reshape(len(designs), -1)
        if self.layout.family.price_formula is None:
            return slack
        return np.column_stack(
            [slack, (self.money - prices(self.layout, designs)) / (self.money or 1) + 1e-12]
        )

    def scores(self, designs: Floats) -> Floats:
        """The worth of an allowed design. Others are under -1, and the lower the further out they are."""
        excess = np.maximum(-self.slack(designs), 0).sum(axis=1)
        scores, allowed = -1 - excess, excess == 0
        if allowed.any():
            scores[allowed] = np.maximum(self.worth(designs[allowed]), -0.5)
        return scores


def sample(layout: DesignLayout, count: int, rng: np.random.Generator) -> Floats:
    """A Latin hypercube, half of which is stretched so that it also reaches the bounds."""
    strata = rng.permuted(np.tile(np.arange(count)[:, None], len(layout.axes)), axis=0)
    unit = (strata + rng.uniform(size=strata.shape)) / count
    unit[::2] = np.clip((unit[::2] - _AT_A_BOUND) / (1 - 2 * _AT_A_BOUND), 0, 1)
    return layout.repaired(layout.from_unit(unit))


def exchange(
    land: Landscape, designs: Floats, passes: int, seconds: float, rng: np.random.Generator
) -> Floats:
    """All the designs climb side by side. The first pass is always made, and others while there is time."""
    layout, designs = land.layout, designs.copy()
    scores, climbing = land.scores(designs), np.arange(len(designs))
    for _ in range(passes):
        before = scores.copy()
        for column in rng.permutation(len(layout.axes)):
            axis = layout.axes[column]
            levels = axis.levels(_TIME_LEVELS if axis.setting.kind == "times" else _LEVELS, rng)
            trials = np.repeat(designs[climbing], len(levels), axis=0)
            trials[:, column] = np.tile(levels, len(climbing))
            trials = layout.repaired(trials)
            found = land.scores(trials).reshape(len(climbing), -1)
            best = found.argmax(axis=1) + len(levels) * np.arange(len(climbing))
            better = found.ravel()[best] > scores[climbing]
            designs[climbing[better]], scores[climbing[better]] = (
                trials[best[better]],
                found.ravel()[best[better]],
            )
        climbing = np.flatnonzero(scores - before > _SETTLED * np.minimum(np.abs(scores), 1))
        if not len(climbing) or land.seconds > seconds:
            break
    return designs[np.argsort(-scores, kind="stable")]


class _StalledError(Exception):
    """SLSQP has no other way to be stopped between two of its iterations' evaluations."""


def polish(land: Landscape, design: Floats) -> Floats:
    """The best design that SLSQP meets on its way from this one. Listed values stay as they are.

    Quantiles and pushed times have kinks, at which it would go on for ever, so it ends once it stalls.
    """
    from scipy import optimize  # slow to import, and most campaigns have nothing to tune

    layout, size = land.layout, land.unit(design)
    free = [column for column, axis in enumerate(layout.axes) if not axis.listed]
    if not free or not size:
        return design
    start, deadline = layout.to_unit(design[None])[0], land.seconds + _POLISHING_SECONDS
    met, merits = [design], list[float]()

    def evaluate(points: Floats) -> tuple[Floats, Floats]:
        """The designs, and for each its cost and then its slacks."""
        unit = np.tile(start, (len(points), 1))
        unit[:, free] = np.clip(points, 0, 1)
        designs = layout.repaired(layout.from_unit(unit))
        return designs, np.column_stack([-land.worth(designs) / size, land.slack(designs) - _INSIDE])

    @cache
    def values(point: tuple[float, ...]) -> Floats:
        (tried,), (found,) = evaluate(np.array([point]))
        met.append(tried)
        merits.append(min([*merits[-1:], found[0] + _PENALTY * np.maximum(-found[1:], 0).sum()]))
        if (
            len(merits) > _PATIENCE and merits[-_PATIENCE] - merits[-1] < _STALLED
        ) or land.seconds > deadline:
            raise _StalledError
        return np.asarray(found)

    @cache
    def slopes(point: tuple[float, ...]) -> Floats:
        steps = np.where(np.array(point) + _DIFFERENCE <= 1, _DIFFERENCE, -_DIFFERENCE)
        return np.ascontiguousarray((evaluate(point + np.diag(steps))[1] - values(point)).T / steps)

    limits = {"type": "ineq", "fun": lambda x: values(tuple(x))[1:], "jac": lambda x: slopes(tuple(x))[1:]}
    with suppress(_StalledError):
        optimize.minimize(
            lambda x: values(tuple(x))[0],
            np.clip(start[free], 0, 1),
            jac=lambda x: slopes(tuple(x))[0],
            method="SLSQP",
            bounds=[(0, 1)] * len(free),
            constraints=[limits] if land.slack(design[None]).size else [],
            options={"maxiter": _MOST_ITERATIONS, "ftol": _STALLED / 10},
        )
    last = np.array([met[0], *met[-2 * _PATIENCE :]])
    return np.asarray(last[land.scores(last).argmax()])


def step_back(land: Landscape, design: Floats) -> Floats:
    """For a design just past a limit, the best allowed one that differs a little in one number.

    From outside, SLSQP may not get back in the time that it has, and exchange would land far inside.
    """
    layout = land.layout
    columns = [k for k, axis in enumerate(layout.axes) if not axis.listed and axis.setting.kind != "times"]
    if not columns or (land.slack(design[None]) >= 0).all():
        return design
    start, moves, trials = layout.to_unit(design[None])[0], np.r_[-_STEPS_BACK, _STEPS_BACK], [design[None]]
    for column in columns:
        trials.append(np.tile(design, (len(moves), 1)))
        trials[-1][:, column] = layout.axes[column].from_unit(np.clip(start[column] + moves, 0, 1))
    designs = np.concatenate(trials)
    return np.asarray(designs[land.scores(designs).argmax()])


def leap(land: Landscape, design: Floats, rng: np.random.Generator) -> Floats:
    """From the top of one hill, a higher one may be a single move away."""
    moved = exchange(land, design[None], 1, 0, rng)[0]
    before, after = land.scores(np.array([design, moved]))
    return polish(land, moved) if after - before > _SETTLED * land.unit(moved) else moved


def near_thresholds(layout: DesignLayout, judge: RegressionJudge, design: Floats) -> Floats:
    """Designs that close in, one number at a time, on where the readings change most.

    Once a threshold is roughly known, a dose tells something only in a sliver of its range, which no sample
    would hit. But the readings differ on its two sides, so it can be bisected.
    """
    found = [design[None]]
    for column, axis in enumerate(layout.own_axes):
        ends = np.array([0.0, 1.0])
        for _ in range(_ZOOMS):
            unit, trials = np.linspace(ends[0], ends[1], _ZOOM_LEVELS), np.tile(design, (_ZOOM_LEVELS, 1))
            trials[:, column :: len(layout.own_axes)] = axis.from_unit(unit)[:, None]
            found.append(layout.repaired(trials))
            jumps = np.abs(np.diff(judge.typical_readings(found[-1]), axis=0)).sum(axis=1)
            if jumps.max() <= jumps.sum() / 2:
                break
            ends = unit[jumps.argmax() :][:2]
    return np.concatenate(found)
