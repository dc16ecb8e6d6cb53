"""Many chains around one mode, which move until their halves agree or the work ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.hierarchy.centring import CentredMap, Shape
from engine.fit.hierarchy.climb import Mode
from engine.fit.hierarchy.moves import USUAL_SHARES, SubjectChains, centred_move, joint_move, subject_move
from engine.fit.hierarchy.sites import Sites, find_sites
from engine.fit.hierarchy.subjects import Subjects
from engine.fit.sampler.diagnostics import judge_columns
from engine.fit.transport.training import fit_map
from engine.fit.transport.triangular import TriangularMap
from engine.record.reports import Diagnostics
from engine.workers.executor import Executor, checkpoint

CHAINS = 64
_STEPS = np.array([1.0, 0.6, 0.3, 0.1])  # of the joint move
_EXPLORING = 0.15  # the share of a move's tries that is spread evenly over its arms
_FIRST_SWEEPS = (4, 6, 8)  # their draws only tune the moves
_ANCHORS, _MOST_SHAPING_DRAWS = 16, 2_000
_FEWEST_DRAWS, _BURN_IN, _GROWTH = 16, 0.3, 0.4  # of a chain; shares of its length
_TASK_SECONDS, _MOST_TASKS = 2e-3, 32  # an evaluation of a task's chains outweighs the Python around it


@dataclass(frozen=True)
class SamplingGoal:
    members: int
    effective: float  # members, of the worst unknown
    iterations: int  # it gives up here
    evaluation: float  # nominal seconds for one chain


@dataclass(frozen=True, eq=False)
class BlockSample:
    points: Floats  # [chain, draw, unknown]
    own: Floats  # [variation, chain, draw, subject]
    sites: Sites
    shape: Shape | None  # none where no point has an unknown
    diagnostics: Diagnostics
    evaluations: int
    acceptance: float


@dataclass(frozen=True, eq=False)
class _Sweep:
    sites: Sites
    shape: Shape | None
    subject_shares: Floats  # [arm, subject]
    step_shares: Floats
    draws: int
    spacing: int


@np.errstate(all="ignore")  # a wild proposal is NaN or infinite, and is refused
def _run_sweep(
    subjects: Subjects, sweep: _Sweep, task: tuple[SubjectChains, tuple[int, ...]]
) -> tuple[SubjectChains, Floats, Floats]:
    """The draws, with an axis for them after that of the chains, and the tallies of the two moves."""
    chains, rng, kept = task[0], np.random.default_rng(task[1]), []
    by_arm, by_step = np.zeros((2, *sweep.subject_shares.shape)), np.zeros((2, len(_STEPS)))
    for _ in range(sweep.draws):
        for _ in range(sweep.spacing):
            checkpoint()
            given = sweep.sites.gaussians(subjects, chains.points)
            chains, tally = subject_move(subjects, chains, given, sweep.subject_shares, rng)
            by_arm += tally
            if sweep.shape:
                chains = centred_move(subjects, chains, rng)
                arms = rng.choice(len(_STEPS), len(chains.points), p=sweep.step_shares)
                chains, accepted = joint_move(subjects, chains, sweep.sites, sweep.shape, _STEPS[arms], rng)
                by_step += [np.bincount(arms, weights, len(_STEPS)) for weights in (None, accepted)]
        kept.append(chains)
    return _joined(np.stack, kept, 1), by_arm, by_step


def _shares(gains: Floats) -> Floats:
    """Along the first axis: by the square of the mean squared distance that a try has moved a chain."""
    squares = gains**2 + 1e-100
    return (1 - _EXPLORING) * squares / squares.sum(axis=0) + _EXPLORING / len(gains)


def _joined(join: Callable[..., Floats], parts: Sequence[SubjectChains], axis: int) -> SubjectChains:
    points, own, costs = zip(*(vars(part).values() for part in parts), strict=True)
    return SubjectChains(join(points, axis), join(own, axis + 1), join(costs, axis))


def _draws(history: SubjectChains, draws: int | slice) -> SubjectChains:
    return SubjectChains(history.points[:, draws], history.own[:, :, draws], history.costs[:, draws])


class Sampler:
    def __init__(
        self, subjects: Subjects, mode: Mode, goal: SamplingGoal, seed: Sequence[int], executor: Executor
    ) -> None:
        self._subjects, self._goal, self._seed, self._executor = subjects, goal, tuple(seed), executor
        self._sites, prior = mode.sites, subjects.space.prior
        self._shape: Shape | None = (
            TriangularMap.gaussian(mode.point, mode.precision, prior.lower, prior.upper)
            if len(mode.point)
            else None
        )
        self._chains = mode.chains[np.arange(CHAINS) % len(mode.chains.points)]
        self._by_arm = np.zeros((2, len(USUAL_SHARES), len(subjects.names)))
        self._by_step, self._sweeps, self._iterations = np.ones((2, len(_STEPS))), 0, 0
        self._tasks = 2 ** int(math.log2(np.clip(CHAINS * goal.evaluation / _TASK_SECONDS, 1, _MOST_TASKS)))

    def run(self, watch: Callable[[float, Diagnostics], None]) -> BlockSample:
        for length in _FIRST_SWEEPS:
            self._tune(_draws(self._sweep(length, 1), slice(length // 3, None)))
        goal, spacing = self._goal, 1
        wanted = max(_FEWEST_DRAWS, math.ceil(goal.members / CHAINS))
        history = self._sweep(math.ceil(wanted / (1 - _BURN_IN)) + 1, spacing)
        while True:
            length = history.points.shape[1]
            kept = _draws(history, slice(int(_BURN_IN * length), None))
            diagnostics = self._judge(kept)
            watch(
                max(diagnostics["effective_members"] / goal.effective, self._iterations / goal.iterations),
                diagnostics,
            )
            if diagnostics["converged"] or self._iterations >= goal.iterations:
                acceptance = float(self._by_step[1].sum() / self._by_step[0].sum())
                evaluations = 2 * CHAINS * self._iterations
                return BlockSample(
                    kept.points, kept.own, self._sites, self._shape, diagnostics, evaluations, acceptance
                )
            self._tune(kept)
            history = _joined(np.concatenate, [history, self._sweep(math.ceil(_GROWTH * length), spacing)], 1)
            if (1 - _BURN_IN) * history.points.shape[1] > 2 * wanted + 2:
                history, spacing = _draws(history, slice(None, None, 2)), 2 * spacing

    def _sweep(self, draws: int, spacing: int) -> SubjectChains:
        by_arm = _shares(self._by_arm[1] / (self._by_arm[0] + 1)) if self._sweeps else USUAL_SHARES
        by_step = _shares(self._by_step[1] / self._by_step[0] * (1 - np.sqrt(1 - _STEPS**2)))
        by_arm = np.broadcast_to(by_arm, self._by_arm.shape[1:])
        sweep, self._sweeps = (
            _Sweep(self._sites, self._shape, by_arm, by_step, draws, spacing),
            self._sweeps + 1,
        )
        groups = np.array_split(np.arange(CHAINS), self._tasks)
        tasks = [(self._chains[rows], (*self._seed, self._sweeps, k)) for k, rows in enumerate(groups)]
        parts, arms, steps = zip(*self._executor.map(_run_sweep, (self._subjects, sweep), tasks), strict=True)
        self._by_arm, self._by_step = self._by_arm / 2 + sum(arms), self._by_step / 2 + sum(steps)
        self._iterations += draws * spacing
        history = _joined(np.concatenate, parts, 0)
        self._chains = _draws(history, -1)
        return history

    def _tune(self, history: SubjectChains) -> None:
        anchors = self._chains[self._sweeps % 4 :: CHAINS // _ANCHORS]
        self._sites = find_sites(self._subjects, anchors.points, anchors.own)
        if self._shape:
            points = history.points.reshape(-1, history.points.shape[-1])
            points = points[:: math.ceil(len(points) / _MOST_SHAPING_DRAWS)]
            centring = self._subjects.centring
            fitted = fit_map(centring.centred(points), centring.scope(), self._executor)
            self._shape = CentredMap(fitted, centring)

    def _judge(self, draws: SubjectChains) -> Diagnostics:
        """The readings' cost counts as an unknown, and so do the own values of a few subjects."""
        some = draws.own[..., :: math.ceil(draws.own.shape[-1] / 3)].transpose(1, 2, 0, 3)
        columns = [draws.points, draws.costs.sum(axis=2, keepdims=True), some.reshape(*some.shape[:2], -1)]
        effective, r_hat = judge_columns(np.concatenate(columns, axis=2))
        least, worst, goal = float(effective.min()), float(r_hat.max()), self._goal
        converged = least >= max(goal.effective, 3 * CHAINS) and worst <= 1 + 4 / goal.effective
        return Diagnostics(converged=converged, effective_members=min(least, goal.members), r_hat=worst)
