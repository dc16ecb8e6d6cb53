"""Finds the best design: a wide sample, coordinate exchange from its best, and then SLSQP.

Exchange (Meyer and Nachtsheim 1995) tries each number over its whole range, so it leaps between optima and
takes listed values. SLSQP follows ridges and the edges of constraints, along which exchange would crawl.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.tuning.judges import Judge, RegressionJudge
from engine.design.tuning.layout import Layout
from engine.design.tuning.watch import Watch, prices

_LEVELS, _TIME_LEVELS = 9, 24  # tried for a number in one pass; other times need no new solve
_SETTLED = 1e-3  # a pass that gains less than this share is the last
_AT_A_BOUND = 0.15  # the share of sampled values at each bound, where the best often are
_DIFFERENCE = 1e-3  # of a range: far above the solver's error, and far below any feature
_INSIDE = 1e-4  # of a typical margin: SLSQP may end a little outside what it is asked for
_MOST_ITERATIONS = 60
_ZOOMS, _ZOOM_LEVELS = 6, 9


@dataclass(eq=False)
class Landscape:
    """Designs must cost at most `money`. With `per_price`, the gain for each unit of it is what counts.

    `offsets` are added to the watch's margins, and `scales` divide them.
    """

    layout: Layout
    judge: Judge
    watch: Watch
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


def sample(layout: Layout, count: int, rng: np.random.Generator) -> Floats:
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


def polish(land: Landscape, design: Floats) -> Floats:
    """The best design that SLSQP meets on its way from this one. Listed values stay as they are."""
    from scipy import optimize  # slow to import, and most campaigns have nothing to tune

    layout, size = land.layout, abs(land.worth(design[None])[0])
    free = [column for column, axis in enumerate(layout.axes) if not axis.listed]
    if not free or not size:
        return design
    start, met = layout.to_unit(design[None])[0], [design]
    known: dict[bytes, tuple[Floats, Floats]] = {}

    def values_and_slopes(point: Floats) -> tuple[Floats, Floats]:
        """Of the cost and then of each slack, by central differences in one batch."""
        if point.tobytes() not in known:
            steps = _DIFFERENCE * np.eye(len(free))
            points = np.clip(np.vstack([point, point + steps, point - steps]), 0, 1)
            unit = np.tile(start, (len(points), 1))
            unit[:, free] = points
            designs = layout.repaired(layout.from_unit(unit))
            found = np.column_stack([-land.worth(designs) / min(size, 1), land.slack(designs) - _INSIDE])
            above, below = np.split(np.arange(1, len(points)), 2)
            slopes = (found[above] - found[below]) / np.diag(points[above] - points[below])[:, None]
            known[point.tobytes()] = found[0], slopes.T.copy()
            met.append(designs[0])
        return known[point.tobytes()]

    limits = {
        "type": "ineq",
        "fun": lambda x: values_and_slopes(x)[0][1:],
        "jac": lambda x: values_and_slopes(x)[1][1:],
    }
    optimize.minimize(
        lambda x: values_and_slopes(x)[0][0],
        np.clip(start[free], 0, 1),
        jac=lambda x: values_and_slopes(x)[1][0],
        method="SLSQP",
        bounds=[(0, 1)] * len(free),
        constraints=[limits] if land.slack(design[None]).size else [],
        options={"maxiter": _MOST_ITERATIONS, "ftol": 2e-5},
    )
    return met[int(land.scores(np.array(met)).argmax())]


def near_thresholds(layout: Layout, judge: RegressionJudge, design: Floats) -> Floats:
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
