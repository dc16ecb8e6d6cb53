"""Moves all the chains on the workers, learns between sweeps how to move them, and counts the work."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from engine.arrays import Floats
from engine.fit.effort import Cost, evaluation_seconds
from engine.fit.posterior import Posterior, Quadratic
from engine.fit.sampler.blocks import Block, fit_blocks
from engine.fit.sampler.diagnostics import persistence
from engine.fit.sampler.gains import GainRidges
from engine.fit.sampler.moves import BLOCK_ARMS, CROSSOVER_ARMS, FIRST_ARMS, RIDGE_ARMS, Geometry
from engine.fit.sampler.ridges import find_ridges
from engine.fit.sampler.state import Draws, Reference, Target, joined
from engine.fit.sampler.step import Sweep, Tally, run_sweep
from engine.fit.sampler.tasks import STEP_SECONDS, chains_by_task, points_by_task
from engine.fit.transport.approximation import Approximation, most_draws
from engine.fit.transport.training import Scope
from engine.fit.transport.triangular import TriangularMap
from engine.workers.executor import Executor

_ANCHORS, _COUNTED, _OTHERS = 24, 64, 256
# Shares of the tries that do not depend on what has paid: for all arms, and for ridge moves. Only those reach
# the end of a ridge that the map has not learned, and no distance moved tells that it is missing.
_EXPLORING, _ALONG_RIDGES = 0.08, 0.22
_CROSSING_OVER = 0.15  # the same holds of modes without a map, once there are several
_IN_BLOCKS = 0.25  # and of a block's regime that few chains have reached
_MEMORY = 0.5  # of an arm's record, from one sweep to the next
_REGIMES_PER_DETAIL = 3
_DETAIL_FOR_BLOCKS, _BLOCK_SECONDS = 3, 0.15  # they are dear, so only slow chains get them; nominal, for one
_EMPHASIS = (0.4, 6.0)
_UNDERRATED = 1.0  # in log-density
_MOST_NEGLECTED, _NEGLECTED_WEIGHT = 40, (5e-4, 0.05)
# Nominal seconds for each unknown: of a proposal; of each further map in it; and of each draw in a fit.
_PROPOSAL, _EACH_MAP, _FITTING = 5e-8, 2e-8, 1.5e-6


class Mover:
    """`seconds` are nominal ones, on one core: counted, never timed."""

    def __init__(
        self, posterior: Posterior, cost: Cost, chains: int, seed: Sequence[int], executor: Executor
    ) -> None:
        self.posterior, self.cost, self.chains, self.executor = posterior, cost, chains, executor
        self.size = size = len(posterior.space.free)
        self._seed, self._numbers = tuple(seed), count(1)
        self.rng = np.random.default_rng([*seed, 0])
        self.seconds, self.evaluations, self.acceptance = 0.0, 0, 0.0
        self.jump = 1 / size  # the mean squared distance of a step, in units of the spread

        self._each = cost.evaluation + _PROPOSAL * size
        self._solves = len(posterior.observer.plan.runs)
        self.fitting_seconds = _FITTING * most_draws(size) * size * (1 + size / 200)
        self._record, self._emphasis = Tally.empty(), np.ones(size)
        self._record.jumps[FIRST_ARMS] = 1e-3  # until they have a record of their own
        self.known_modes: Sequence[TriangularMap] = []  # around the optima
        self._last_maps: Sequence[TriangularMap] = []
        self._further_maps = 0  # of the approximation, beyond its first
        self.geometry: Geometry  # once it is tuned

    def is_tuned_to(self, approximation: Approximation) -> bool:
        return hasattr(self, "geometry") and self.geometry.approximation is approximation

    def new_seed(self) -> tuple[int, ...]:
        return (*self._seed, next(self._numbers))

    def step_seconds(self, chains: int) -> float:
        tasks = len(chains_by_task(chains, self._each, self._solves))
        return chains * (self._each + _EACH_MAP * self.size * self._further_maps) + tasks * STEP_SECONDS

    def evaluate(self, target: Target, points: Floats) -> Draws:
        tasks = points_by_task(points, self._each, self._solves)
        parts = self.executor.map(_evaluate, (self.posterior, target.beta, target.reference), tasks)
        self.evaluations += len(points)
        self.seconds += len(points) * self._each
        return joined(parts)

    def quadratic(self, points: Floats) -> Quadratic:
        tasks = points_by_task(points, self.cost.linearisation, self._solves)
        parts = self.executor.map(Posterior.quadratic, (self.posterior,), tasks)
        self.seconds += len(points) * self.cost.linearisation
        return Quadratic(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def approximate(self, points: Floats, detail: int = 1) -> Approximation:
        self.seconds += self.fitting_seconds * min(detail, len(points) / most_draws(self.size))
        # Among many unknowns no chain jumps to another regime's map, so such maps only fence the chains in.
        regimes = 0 if detail == 1 or self.cost.is_large else _REGIMES_PER_DETAIL * detail
        scope = Scope.of(self.posterior.space.prior)
        return Approximation.fit(points, scope, self.executor, detail, regimes, self.cost.is_large)

    def tune(self, target: Target, points: Floats, detail: int = 1) -> None:
        """`points` are draws from the target, with those of one chain together."""
        sd = np.maximum(points.std(axis=0), 1e-12 * self.posterior.space.prior.sd)
        others = points[self.rng.integers(len(points), size=_OTHERS)]
        anchors = others[:_ANCHORS]
        # Away from the best fit the model may be far stiffer.
        self._each = evaluation_seconds(self.posterior, others[:_COUNTED]) + _PROPOSAL * self.size
        curvatures = target.beta * self.quadratic(anchors).curvature
        ridges = find_ridges(self.posterior.space, anchors, curvatures, sd, self._emphasis, self.rng)
        approximation = self._with_neglected_modes(target, self.approximate(points, detail), others)
        self._last_maps = approximation.maps if approximation.has_gaps else []
        self._further_maps = len(approximation.maps) - 1
        gains = GainRidges.of(self.posterior.space, points)
        blocks = self._blocks(points, curvatures, detail)
        self.geometry = Geometry(approximation, ridges, others, sd, self._emphasis, gains, blocks)

    def _blocks(self, points: Floats, curvatures: Floats, detail: int) -> list[Block]:
        """They stand in for regimes in a large model: one for each degree of detail."""
        if not self.cost.is_large or detail < _DETAIL_FOR_BLOCKS:
            return []
        self.seconds += detail * _BLOCK_SECONDS
        return fit_blocks(
            points, curvatures, self._emphasis, detail, self.posterior.space.prior, self.executor
        )

    @np.errstate(invalid="ignore")  # a centre on a bound has no density, and its map is passed over
    def _with_neglected_modes(self, target: Target, fitted: Approximation, draws: Floats) -> Approximation:
        """A small mode may by chance hold no chain just now. Without a map of it, none would come back."""
        maps, origin = [*self._last_maps, *self.known_modes], np.zeros((1, self.size))
        room = _MOST_NEGLECTED - 2 * self.size  # with many unknowns, such a rough map is never of use
        if not maps or room <= 0:
            return fitted
        centres, log_peaks = map(
            np.concatenate, zip(*(each.from_latent(origin) for each in maps), strict=True)
        )
        points = np.vstack([centres, draws])
        costs, fitted_costs = target.cost(self.evaluate(target, points)), fitted.cost(points)
        usual, unusual = np.quantile((fitted_costs - costs)[len(maps) :], [0.5, 0.9], method="nearest")
        log_weights = -costs[: len(maps)] - usual - log_peaks
        for k in np.argsort(-log_weights):
            if not room or log_weights[k] < math.log(_NEGLECTED_WEIGHT[0]):
                break
            if fitted.cost(centres[[k]])[0] - costs[k] > unusual + _UNDERRATED:
                weight = math.exp(min(log_weights[k], math.log(_NEGLECTED_WEIGHT[1])))
                weights = np.append(fitted.weights, weight) / (1 + weight)
                fitted, room = Approximation([*fitted.maps, maps[k]], weights, True), room - 1
        return fitted

    def stress_slow_unknowns(self, points: Floats) -> None:
        """`points` are [chain, draw, unknown]."""
        slowness = persistence(points)
        emphasis = self._emphasis * (slowness / slowness.mean()) ** 0.6
        self._emphasis = np.clip(emphasis / emphasis.mean(), *_EMPHASIS)
        self.geometry = replace(self.geometry, emphasis=self._emphasis)

    def sweep(self, target: Target, chains: Draws, draws: int, spacing: int) -> Draws:
        sweep = Sweep(target.beta, target.reference, self.geometry, self._shares(), draws, spacing)
        seed, groups = self.new_seed(), chains_by_task(len(chains.costs), self._each, self._solves)
        tasks = [(chains[rows], (*seed, k)) for k, rows in enumerate(groups)]
        parts, tallies = zip(*self.executor.map(run_sweep, (self.posterior, sweep), tasks), strict=True)

        tally = sum(tallies, Tally.empty())
        self._record = Tally(_MEMORY * self._record.tries, _MEMORY * self._record.jumps) + tally
        self.jump = max(float(tally.jumps.sum() / tally.tries.sum()), 1e-9)
        self.acceptance = float(tally.accepted / tally.tries.sum())
        self.evaluations += tally.evaluations
        self.seconds += draws * spacing * self.step_seconds(len(chains.costs))
        return joined(parts)

    def _shares(self) -> Floats:
        """Arms are tried by the cube of the distance that a try has moved them: mostly the best few."""
        gains = (self._record.jumps / (self._record.tries + 1)) ** 3 + 1e-100
        whole, in_blocks = gains[: BLOCK_ARMS.start], gains[BLOCK_ARMS]
        crossing = _CROSSING_OVER * self.geometry.approximation.has_gaps
        shares = (1 - _EXPLORING - _ALONG_RIDGES - crossing) * whole / whole.sum() + _EXPLORING / len(whole)
        shares[CROSSOVER_ARMS] += crossing / len(shares[CROSSOVER_ARMS])
        shares[RIDGE_ARMS] += _ALONG_RIDGES / len(shares[RIDGE_ARMS])
        block_shares = (1 - _EXPLORING) * in_blocks / in_blocks.sum() + _EXPLORING / len(in_blocks)
        for_blocks = _IN_BLOCKS if self.geometry.blocks else 0.0
        return np.append((1 - for_blocks) * shares, for_blocks * block_shares)


def _evaluate(posterior: Posterior, beta: float, reference: Reference, points: Floats) -> Draws:
    return Target(posterior, beta, reference).evaluate(points)[0]
