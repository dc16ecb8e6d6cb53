"""One search for one family's settings, from the first sample to round numbers that are known to be safe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.aim import Aim
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.particles import Particles
from engine.design.tuning.judges import Judge, LinearJudge, RegressionJudge
from engine.design.tuning.layout import Layout
from engine.design.tuning.rounding import rounded
from engine.design.tuning.safety import Members, verdicts
from engine.design.tuning.search import Landscape, exchange, near_thresholds, polish, sample
from engine.design.tuning.templates import Template
from engine.design.tuning.watch import Watch
from engine.fit.forward import Forward
from engine.problem.families import with_settings
from engine.problem.problem import Experiment
from engine.record.events import Chosen

_AGREEMENT = 0.25  # of the linear gain: if the regression's is as close, no search by regression is needed
_CORRECTIONS = 5
_NEAR = 0.02  # of a typical margin: a correction that is smaller is not worth another search


@dataclass(frozen=True, eq=False)
class Bench:
    """What all searches of a round share. Each list has an entry for each rival."""

    linears: Sequence[Linearisation]
    forwards: Sequence[Forward]
    models: Sequence[Members]  # empty where there are no constraints
    particles: Particles
    pending: Floats
    aim: Aim
    weights: Floats


@dataclass(frozen=True)
class Goal:
    """`copies` purchases are chosen together for at most `money`. Each stands for `weight` of a batch."""

    money: float
    copies: int = 1
    weight: float = 1.0
    per_price: bool = False
    by_regression: bool = False


@dataclass(frozen=True)
class Effort:
    """`seconds` are nominal. Past them, the search ends after its next pass."""

    sampled: int
    climbers: int
    passes: int
    polished: int
    seconds: float


QUICK = Effort(sampled=16, climbers=1, passes=2, polished=0, seconds=0.02)
FULL = Effort(sampled=96, climbers=4, passes=4, polished=2, seconds=0.7)


@dataclass(frozen=True, eq=False)
class Attempt:
    """`family` is as each rival has it. `starts` are designs to try beside the sample."""

    family: Sequence[Experiment]
    goal: Goal
    effort: Effort
    seed: tuple[int, ...]
    starts: Floats | None = None


@dataclass(frozen=True, eq=False)
class Find:
    """It has no `purchases` if no allowed settings were found."""

    purchases: list[Chosen]
    design: Floats
    score: float
    is_linear: bool


def landscape(bench: Bench, family: Sequence[Experiment], goal: Goal) -> tuple[Landscape, RegressionJudge]:
    posteriors = [linear.posterior for linear in bench.linears]
    drifts = posteriors[0].allowances.get("correlation", {})
    # Readings closer than the time over which their noise drifts repeat each other.
    layout = Layout(family[0], goal.copies, max(drifts.get(s.observable, 0.0) for s in family[0].series))
    templates = [Template(layout, *each) for each in zip(family, posteriors, bench.forwards, strict=True)]
    regression = RegressionJudge(layout, templates, bench.particles, bench.aim, bench.weights, bench.pending)
    judge: Judge = (
        regression if goal.by_regression else LinearJudge(layout, templates, bench.linears, goal.weight)
    )
    return Landscape(
        layout, judge, Watch(layout, templates, bench.models), goal.money, goal.per_price
    ), regression


def search(bench: Bench, attempt: Attempt) -> Find:
    goal, effort, rng = attempt.goal, attempt.effort, np.random.default_rng(attempt.seed)
    land, regression = landscape(bench, attempt.family, goal)
    designs = sample(land.layout, effort.sampled, rng)
    if attempt.starts is not None:
        designs = np.vstack([attempt.starts, designs])
    if land.watch.names:
        land.scales = np.median(np.abs(land.watch.margins(designs)), axis=(0, 1)).clip(1e-12, 1e3)
    scores = land.scores(designs)
    if goal.by_regression:
        closer = near_thresholds(land.layout, regression, designs[scores.argmax()])
        designs, scores = np.vstack([designs, closer]), np.append(scores, land.scores(closer))
    climbers = designs[np.argsort(-scores, kind="stable")[: effort.climbers]]
    designs = exchange(land, climbers, effort.passes, effort.seconds, rng)
    polished = [designs[0]]
    for design in designs[: effort.polished]:
        if len(polished) == 1 or land.seconds < 2 * effort.seconds:
            polished.append(polish(land, design))
    design = polished[int(land.scores(np.array(polished)).argmax())]
    if effort.polished:  # from the top of one hill, a higher one may be a single move away
        leap = exchange(land, design[None], 1, 0, rng)[0]
        design = design if (leap == design).all() else polish(land, leap)

    safe = _made_safe(bench, land, design, rng)
    if safe is None:
        return Find([], design, -np.inf, True)
    is_linear = True
    if effort.polished and not goal.by_regression and goal.copies == 1:
        linear, other = land.judge.gains(safe[None])[0], regression.gains(safe[None])[0]
        is_linear = abs(linear - other) < _AGREEMENT * linear
    purchases = list(map(land.layout.chosen, land.layout.purchases(safe)))
    return Find(purchases, safe, float(land.worth(safe[None])[0]), is_linear)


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
        design = polish(land, design)
        design = polish(land, exchange(land, design[None], 1, 0, rng)[0])
    return best


def full_margins(bench: Bench, land: Landscape, design: Floats) -> Floats:
    """[purchase, constraint], as the desk would judge each purchase."""
    layout, names = land.layout, land.watch.names
    margins = np.empty((layout.copies, len(names)))
    for row, purchase in zip(margins, layout.purchases(design) if names else (), strict=False):
        experiment = with_settings(bench.models[0].problem, layout.family, layout.chosen(purchase))
        found = {verdict.name: verdict.margin for verdict in verdicts(bench.models, experiment)}
        row[:] = [found[name] for name in names]
    return margins
