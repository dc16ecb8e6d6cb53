"""One search for one family's settings, from the first sample to round numbers that are known to be safe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.aim import PREDICTION_WEIGHT, Aim
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.particles import Particles
from engine.design.tuning.judges import Judge, LinearJudge, RegressionJudge
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.rounding import rounded
from engine.design.tuning.safety import ModelMembers, verdicts
from engine.design.tuning.search import Landscape, exchange, leap, near_thresholds, polish, sample, step_back
from engine.design.tuning.templates import Template
from engine.design.tuning.watch import ConstraintWatch
from engine.fit.forward import Forward
from engine.problem.families import with_settings
from engine.problem.problem import Experiment
from engine.record.events import Chosen

# Shares of the error. If the regression bears out most of what the slopes promise, they are believed. If not,
# its own best design competes, but only with a clear lead: the particles make small ones by chance.
_BORNE_OUT, _CLEAR_LEAD = 0.85, 0.02
_COST_OF_WARINESS = 0.05  # of the gain, up to a gain of 1: at most about 3% of the error that is left
_CORRECTIONS = 5
_NEAR = 0.01  # of a typical margin: a correction that is smaller is not worth another search


@dataclass(frozen=True, eq=False)
class Bench:
    """What all searches of a round share. Each list has an entry for each rival."""

    linears: Sequence[Linearisation]
    more_linears: Sequence[Linearisation]  # around more members
    forwards: Sequence[Forward]
    models: Sequence[ModelMembers]  # empty where there are no constraints
    particles: Particles
    pending: Floats
    aim: Aim
    weights: Floats


@dataclass(frozen=True)
class TuningGoal:
    """`copies` purchases are chosen together for at most `money`. Each stands for `weight` of a batch."""

    money: float
    copies: int = 1
    weight: float = 1.0
    per_price: bool = False
    by_regression: bool = False


@dataclass(frozen=True)
class TuningEffort:
    """`seconds` are nominal. Past them, the search ends after its next pass."""

    sampled: int
    climbers: int
    passes: int
    polished: int
    seconds: float


QUICK = TuningEffort(sampled=16, climbers=1, passes=2, polished=0, seconds=0.02)
FULL = TuningEffort(sampled=96, climbers=4, passes=4, polished=2, seconds=0.7)


@dataclass(frozen=True, eq=False)
class TuningAttempt:
    """`family` is as each rival has it. `start` is an allowed design, which is to be beaten."""

    family: Sequence[Experiment]
    goal: TuningGoal
    effort: TuningEffort
    seed: tuple[int, ...]
    start: Floats | None = None


@dataclass(frozen=True, eq=False)
class Find:
    """It has no `purchases` if no allowed settings were found, or none better than it began with."""

    family: str
    purchases: list[Chosen]
    design: Floats
    score: float
    is_linear: bool


def landscape(
    bench: Bench, family: Sequence[Experiment], goal: TuningGoal, thorough: bool = False
) -> tuple[Landscape, RegressionJudge]:
    linears = bench.more_linears if thorough else bench.linears
    posteriors = [linear.posterior for linear in linears]
    drifts = posteriors[0].allowances.get("correlation", {})
    # Readings closer than the time over which their noise drifts repeat each other.
    layout = DesignLayout(
        family[0], goal.copies, max(drifts.get(s.observable, 0.0) for s in family[0].series)
    )
    templates = [Template(layout, *each) for each in zip(family, posteriors, bench.forwards, strict=True)]
    regression = RegressionJudge(layout, templates, bench.particles, bench.aim, bench.weights, bench.pending)
    judge: Judge = regression if goal.by_regression else LinearJudge(layout, templates, linears, goal.weight)
    return Landscape(
        layout, judge, ConstraintWatch(layout, templates, bench.models), goal.money, goal.per_price
    ), regression


def explore(bench: Bench, attempt: TuningAttempt) -> Floats:
    """The best design that one climb finds, as a few members judge it."""
    rng = np.random.default_rng(attempt.seed)
    land, regression = landscape(bench, attempt.family, attempt.goal)
    designs = _with_scales(land, attempt, rng)
    if attempt.start is not None:
        designs = np.vstack([attempt.start, designs])
    if attempt.goal.by_regression:
        closer = near_thresholds(land.layout, regression, designs[land.scores(designs).argmax()])
        designs = np.vstack([designs, closer])
    return _climb(land, designs, attempt.effort, rng)


def finish(bench: Bench, task: tuple[TuningAttempt, Floats]) -> Find:
    """The best of the designs that were found, as more members judge them: polished, round and safe."""
    attempt, designs = task
    goal, effort, rng = attempt.goal, attempt.effort, np.random.default_rng(attempt.seed)
    land, regression = landscape(
        bench, attempt.family, goal, thorough=bool(effort.polished) and goal.copies == 1
    )
    _with_scales(land, attempt, rng)
    design = designs[land.scores(designs).argmax()]
    land.offsets = full_margins(bench, land, design) - land.watch.margins(design[None])[0]
    chosen, plain = land, replace(land, judge=land.judge.plain())
    design = polish(land, step_back(land, design)) if effort.polished or land.watch.names else design
    if effort.polished and not goal.by_regression:
        bolder = leap(plain, polish(plain, design), rng)
        wary_score, bolder_score = plain.scores(np.array([design, bolder]))
        if bolder_score - wary_score > _COST_OF_WARINESS * plain.unit(design):
            chosen, design = plain, bolder
    if (safe := _made_safe(bench, chosen, design, rng)) is None:
        return Find(attempt.family[0].id, [], design, -np.inf, True)

    is_linear = True
    if goal.by_regression and attempt.start is not None:
        found, before = _share(regression, safe), _share(regression, attempt.start)
        if found - before < _CLEAR_LEAD * found and not goal.per_price:
            return Find(attempt.family[0].id, [], safe, -np.inf, False)
    elif effort.polished and goal.copies == 1 and not land.layout.family.subjects > 1:
        is_linear = _share(regression, safe) > max(_BORNE_OUT * _share(plain.judge, safe), _CLEAR_LEAD)
    purchases = list(map(land.layout.chosen, land.layout.purchases(safe)))
    return Find(attempt.family[0].id, purchases, safe, float(land.worth(safe[None])[0]), is_linear)


def _with_scales(land: Landscape, attempt: TuningAttempt, rng: np.random.Generator) -> Floats:
    """A sample of designs, whose margins also tell the landscape how large a margin is."""
    designs = sample(land.layout, attempt.effort.sampled, rng)
    if land.watch.names:
        land.scales = np.median(np.abs(land.watch.margins(designs)), axis=(0, 1)).clip(1e-12, 1e3)
    return designs


def _climb(land: Landscape, designs: Floats, effort: TuningEffort, rng: np.random.Generator) -> Floats:
    climbers = designs[np.argsort(-land.scores(designs), kind="stable")[: effort.climbers]]
    designs = exchange(land, climbers, effort.passes, effort.seconds, rng)
    if not effort.polished:
        return designs[0]
    polished = [polish(land, designs[0])]
    polished += [
        polish(land, each) for each in designs[1 : effort.polished] if land.seconds < 2 * effort.seconds
    ]
    return leap(land, polished[int(land.scores(np.array(polished)).argmax())], rng)


def _share(judge: Judge, design: Floats) -> float:
    """Roughly, of the error that goes. The default reward is its logarithm, counted for both aims."""
    return float(-np.expm1(-judge.gains(design[None])[0] / (1 + PREDICTION_WEIGHT)))


def _made_safe(bench: Bench, land: Landscape, design: Floats, rng: np.random.Generator) -> Floats | None:
    """The watch sees few members at few times. Its margins are moved until they agree with the full check."""
    best, caution = None, 0.0
    for _ in range(_CORRECTIONS):
        result = rounded(land, design)
        exact = full_margins(bench, land, result)
        is_safe = (exact >= 0).all() and (land.slack(result[None])[0, exact.size :] >= 0).all()
        if is_safe and (best is None or land.worth(result[None]) > land.worth(best[None])):
            best = result
        offsets = exact - land.watch.margins(result[None])[0]
        is_settled = (np.abs(offsets - land.offsets) < _NEAR * land.scales).all()
        is_far = (np.minimum(exact, exact - offsets + land.offsets) > 0.25 * np.asarray(land.scales)).all()
        if not land.watch.names or (is_safe and (is_settled or is_far)):
            break
        caution = 0.0 if is_safe else max(4 * caution, 5e-4)
        land.offsets = offsets - caution * np.asarray(land.scales)
        design = polish(land, step_back(land, design))
        if land.scores(design[None])[0] < -1 or all(axis.listed for axis in land.layout.axes):
            design = leap(land, design, rng)
    return best


def full_margins(bench: Bench, land: Landscape, design: Floats) -> Floats:
    """[purchase, constraint], by the full check."""
    layout, names = land.layout, land.watch.names
    margins = np.empty((layout.copies, len(names)))
    for row, purchase in zip(margins, layout.purchases(design) if names else (), strict=False):
        experiment = with_settings(bench.models[0].problem, layout.family, layout.chosen(purchase))
        found = {verdict.name: verdict.margin for verdict in verdicts(bench.models, experiment, tuned=True)}
        row[:] = [found[name] for name in names]
    return margins
