"""Metropolis–Hastings proposals. Each takes every chain's point, and the *arm* that it is to try.

An arm is one boldness of a move. Each move gives the proposed points and the logarithm of the Hastings ratio.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.prior import LN10
from engine.fit.sampler.blocks import Block
from engine.fit.sampler.gains import GainRidges
from engine.fit.sampler.ridges import Ridges
from engine.fit.transport.approximation import Approximation

_MODE_SWAPS = 0.15  # the share of latent moves that also draw a mode afresh
_ALONG_GAINS = 0.5  # the share of ridge moves, where results have gains of unknown spread
_LONGEST_ALONG_GAINS = 1.5  # in standard deviations of the prior
_APART = 5.0  # in standard deviations within a mode


@dataclass(frozen=True, eq=False)
class Geometry:
    """What the moves know of the target. It is fixed for a sweep, so each chain is a Markov chain."""

    approximation: Approximation
    ridges: Ridges
    others: Floats  # some earlier draws
    sd: Floats
    emphasis: Floats  # by unknown, about 1: more for those that mix slowly
    gains: GainRidges | None = None
    blocks: Sequence[Block] = ()


@dataclass(frozen=True, eq=False)
class Move:
    propose: Callable[[Geometry, Floats, Floats, np.random.Generator], tuple[Floats, Floats]]
    arms: Floats  # [arm, setting]


def latent_move(
    geometry: Geometry, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A Crank–Nicolson step (Cotter et al. 2013) of some latent coordinates of the approximation.

    It leaves the approximation invariant, so it is accepted as far as that is like the target. At its boldest
    it is an independent draw. A chain that swaps modes keeps its place within the mode.
    """
    return _in_latent_space(geometry.approximation, geometry.emphasis, points, arms, rng)


def block_move(
    geometry: Geometry, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A latent move within one block, while all other unknowns stay. Slow blocks get more turns."""
    turns = np.array([geometry.emphasis[block.members].max() ** 2 for block in geometry.blocks])
    block = geometry.blocks[rng.choice(len(turns), p=turns / turns.sum())]
    emphasis = np.append(np.zeros(block.given), np.ones(len(block.members)))
    moved, log_ratio = _in_latent_space(block.approximation, emphasis, points[:, block.columns], arms, rng)
    proposed = points.copy()
    proposed[:, block.members] = moved[:, block.given :]
    return proposed, log_ratio


def _in_latent_space(
    approximation: Approximation, emphasis: Floats, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Coordinates with no `emphasis` keep their latent values."""
    (share, step), chains = arms.T[..., None], np.arange(len(points))
    latents, log_densities = approximation.to_latent(points)
    modes = np.argmax(log_densities + rng.gumbel(size=log_densities.shape), axis=0)
    latent = latents[modes, chains]
    swapping = rng.random(len(points)) < np.maximum(_MODE_SWAPS, (share * step)[:, 0] ** 2)
    modes = np.where(swapping, approximation.draw_modes(rng, len(points)), modes)

    turns = rng.random(points.shape) / emphasis
    moving = ((turns < share) | (share == 1)) & (emphasis > 0)
    moving[chains, turns.argmin(axis=1)] = True
    steps = np.broadcast_to(step, moving.shape)[moving]
    latent[moving] = np.sqrt(1 - steps**2) * latent[moving] + steps * rng.standard_normal(len(steps))
    proposed, costs = approximation.from_latent(modes, latent)
    return proposed, np.logaddexp.reduce(log_densities, axis=0) + costs


def ridge_move(
    geometry: Geometry, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """One unknown takes a random step, and a few others follow so that the fit stays as it is.

    They follow in the searched coordinates, where a product is a straight ridge, or in natural values, where
    a sum is. It needs no draws from where it goes, so it finds what the approximation has not seen.
    """
    ridges, (length, natural), chains = geometry.ridges, arms.T, np.arange(len(points))[:, None]
    rows = rng.integers(len(ridges.columns), size=len(points))
    columns = ridges.columns[rows]
    widths = np.minimum(length * ridges.widths[rows], ridges.prior_sd[columns[:, 0]])
    step = (widths * rng.standard_normal(len(points)))[:, None]

    values, log = points[chains, columns], ridges.log[columns]
    own = np.where(log, np.exp(LN10 * values), 1.0)
    changes = ridges.natural_slopes[rows] * np.where(log[:, :1], own[:, :1] * np.expm1(LN10 * step), step)
    growth = np.where(log, np.log1p(changes / own), 0.0)
    shifts = np.where(natural[:, None], np.where(log, growth / LN10, changes), ridges.slopes[rows] * step)
    proposed = points.copy()
    proposed[chains, columns] = values + shifts
    # A shift of a natural value stretches its logarithm by old / new.
    log_ratio = np.where(natural, -growth[:, 1:].sum(axis=1), 0.0)
    if geometry.gains:
        along = rng.random(len(points)) < _ALONG_GAINS
        proposed[along] = geometry.gains.propose(
            points[along], np.minimum(length[along], _LONGEST_ALONG_GAINS), rng
        )
        log_ratio[along] = 0
    return proposed, log_ratio


def difference_move(
    geometry: Geometry, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Along the line between two earlier draws (ter Braak and Vrugt 2008). Its whole length jumps modes."""
    first, second = geometry.others[rng.integers(len(geometry.others), size=(2, len(points)))]
    return points + arms * (first - second), np.zeros(len(points))


def crossover_move(
    geometry: Geometry, points: Floats, arms: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The difference of two earlier draws, in only some of the unknowns that set their modes apart.

    Where separate parts of a model each have alternatives, every combination is a mode, and no search finds
    them all. This reaches them from the few that are known.
    """
    first, second = geometry.others[rng.integers(len(geometry.others), size=(2, len(points)))]
    apart = np.abs(first - second) > _APART * geometry.ridges.mode_sd
    turns = rng.random(points.shape) + ~apart
    moving = (turns < arms) | (turns == turns.min(axis=1, keepdims=True))
    return points + moving * (first - second), np.zeros(len(points))


MOVES = (
    # The share of the coordinates that move, and how far: 1 forgets where they were.
    Move(latent_move, np.array(list(product((1.0, 0.3, 0.1, 0.03), (1.0, 0.55, 0.2))))),
    # The step in widths of the ridge, up to the prior's, and whether the others follow in natural values.
    Move(ridge_move, np.array(list(product((0.4, 2.0, np.inf), (0.0, 1.0))))),
    Move(difference_move, np.array([[1.0], [0.25], [0.04]])),
    # The share of those unknowns that move. One always does.
    Move(crossover_move, np.array([[0.0], [0.5], [1.0]])),
    # As for the latent move.
    Move(block_move, np.array([[1.0, 1.0], [1.0, 0.5], [0.3, 1.0]])),
)
ARM_EDGES: Ints = np.cumsum([0, *(len(move.arms) for move in MOVES)])
RIDGE_ARMS, CROSSOVER_ARMS = slice(ARM_EDGES[1], ARM_EDGES[2]), slice(ARM_EDGES[3], ARM_EDGES[4])
BLOCK_ARMS = slice(ARM_EDGES[4], ARM_EDGES[5])
FIRST_ARMS: Ints = np.flatnonzero(MOVES[0].arms[:, 1] == 1)  # fresh latent draws, which usually pay best
