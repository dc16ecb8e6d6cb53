"""Expected gains with their Monte Carlo errors, and the test of whether the linear value may be believed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.design.criteria.aim import ENTROPY, shares
from engine.design.criteria.criterion import Change, Criterion, losses_of
from engine.design.criteria.simulated import SimulatedCriterion

_CHANCE = 3  # standard errors: a hundred comparisons are made in a round
_TOLERATED = 0.1  # of the gain or of what is left, whichever is less: the particles' own sampling error
_MOST_APART = 0.025  # a linear model's error is the same after any result, so more noise is no excuse
_LEAST_SEEN = 10  # n particles seem to gain about this many n-ths of an error from any result at all
_FOLDS = 10  # of the particles; the jackknife's error is then itself known to a quarter


@dataclass(frozen=True, eq=False)
class Gains:
    """What some sets of experiments are expected to do. All are arithmetic means over truths and results.

    `removed` [kind of loss, set] is the share of each loss that goes, or for the last kind the information
    in nats. `now` [unknown] and `after` [set, unknown] are variances.
    """

    removed: Floats
    now: Floats
    after: Floats


@dataclass(frozen=True, eq=False)
class GainErrors:
    """Standard errors [kind of loss, set] of `Gains.removed`. More scenarios would lessen only the first."""

    of_scenarios: Floats
    lasting: Floats

    @property
    def total(self) -> Floats:
        return np.hypot(self.of_scenarios, self.lasting)


def expected_gains(criterion: SimulatedCriterion, sets: Sequence[Change]) -> Gains:
    """From the simulated results, but from the linear value for a set where they agree: it has less noise."""
    simulated, linear, agreed = _compared(criterion, sets)
    removed = np.where(agreed, linear.removed, simulated.removed)
    after = np.where(agreed[0][:, None], linear.after, shares(simulated.after, simulated.now) * linear.now)
    return Gains(np.maximum(removed, 0), linear.now, after)


def gain_errors(criterion: SimulatedCriterion, sets: Sequence[Change]) -> GainErrors:
    """Those of the simulated gain. A linear gain that stands in for it is known to be right only as far as
    the two agree, so their difference counts too."""
    simulated, influence = _gains(criterion, sets)
    # A rare result that leaves all the error, or none, may be in none of the n scenarios: it weighs 1/n.
    unseen = criterion.losses_now.any(axis=2) / criterion.scenario_count
    # The delete-a-group jackknife (Kott 2001). A chain's members are alike, so they go together.
    folds = criterion.particles.families % _FOLDS
    replicates = [_gains(criterion.leaving_out(folds == fold), sets)[0].removed for fold in range(_FOLDS)]
    of_particles = np.sqrt((_FOLDS - 1) * np.var(replicates, axis=0))
    apart = expected_gains(criterion, sets).removed - np.maximum(simulated.removed, 0)
    return GainErrors(np.hypot(_standard_error(influence), unseen), np.hypot(of_particles, apart))


def simplest(criterion: SimulatedCriterion, sets: Sequence[Change]) -> Criterion:
    """The matched linear criterion if it agrees with the simulated one on all these sets."""
    return criterion.matched if _compared(criterion, sets)[2][criterion.aim.losses].all() else criterion


def _compared(criterion: SimulatedCriterion, sets: Sequence[Change]) -> tuple[Gains, Gains, Bools]:
    (simulated, one), (linear, other) = (_gains(each, sets) for each in (criterion, criterion.matched))
    size, left = np.abs(simulated.removed), np.abs(1 - simulated.removed) + 1e-4
    size[:ENTROPY], left[ENTROPY] = np.minimum(size, left)[:ENTROPY], 1
    allowed = _CHANCE * _standard_error(one - other) + _TOLERATED * size
    allowed[:ENTROPY] = np.minimum(allowed[:ENTROPY], _MOST_APART)
    allowed += _LEAST_SEEN / len(criterion.particles) * left
    return simulated, linear, np.abs(simulated.removed - linear.removed) <= allowed


def _gains(criterion: Criterion, sets: Sequence[Change]) -> tuple[Gains, Floats]:
    """With each scenario's influence on `removed`, by the delta method for a ratio of means."""
    errors, weights = criterion.errors([(), *sets]), criterion.quantities.weights
    now, after = np.split(losses_of(errors, weights), [1], axis=1)
    total = now.mean(axis=2, keepdims=True)
    left = shares(after.mean(axis=2, keepdims=True), total)
    removed, influence = 1 - left[..., 0], (left * now - after) / np.where(total > 0, total, 1)
    influence[ENTROPY] = now[ENTROPY] - after[ENTROPY]
    removed[ENTROPY] = influence[ENTROPY].mean(axis=1)
    unknowns = errors[:, : len(weights)]
    variances = unknowns.sum(axis=2) / np.maximum(np.count_nonzero(unknowns[0], axis=1), 1)
    return Gains(removed, variances[0], variances[1:]), influence


def _standard_error(influence: Floats) -> Floats:
    return influence.std(axis=-1) / np.sqrt(influence.shape[-1])
