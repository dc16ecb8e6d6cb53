"""The three Metropolis-Hastings moves, which are interleaved (Yu and Meng 2011).

Where subjects have many readings, the centred move alone would do. Where they have few, it crawls down a
funnel, and the joint move is the non-centred one. That one also serves every case in between.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.hierarchy.centring import Shape
from engine.fit.hierarchy.sites import Gaussians, Sites
from engine.fit.hierarchy.subjects import Subjects, population_costs

# The arms of the subject move: the share of the latent values that is kept, and the spread of what is added.
# Fresh draws serve a subject that is nearly Gaussian, and walks one with heavy tails or a narrow ridge. The
# first arm draws a new subject from the population instead, which may find another mode.
_KEPT, _ADDED = np.array([[0, 1.0], [0, 1.05], [0, 1.8], [0.8, 0.6], [1, 0.9], [1, 0.25]]).T
USUAL_SHARES = np.array([[0.1], [0.5], [0.1], [0.1], [0.1], [0.1]])


@dataclass(frozen=True, eq=False)
class SubjectChains:
    points: Floats
    own: Floats
    costs: Floats  # [chain, subject], of the readings

    def __getitem__(self, chains: np.ndarray | slice) -> SubjectChains:
        return SubjectChains(self.points[chains], self.own[:, chains], self.costs[chains])

    def or_else(self, accepted: Bools, other: SubjectChains) -> SubjectChains:
        """These where the chain is `accepted`, and else the others."""
        rows = accepted[:, None]
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return SubjectChains(*(np.where(rows, new, old) for new, old in pairs))


def _accepts(log_chance: Floats, rng: np.random.Generator) -> Bools:
    return -rng.standard_exponential(log_chance.shape) < log_chance


def subject_move(
    subjects: Subjects, chains: SubjectChains, given: Gaussians, shares: Floats, rng: np.random.Generator
) -> tuple[SubjectChains, Floats]:
    """New own values for every subject of every chain, each accepted or refused by itself.

    `shares` [arm, subject] say how often each arm is tried. Also gives the tries, and the squared distances
    that they moved, as [2, arm, subject].
    """
    typical, spreads = subjects.distribution(chains.points)
    chance, noise = rng.random(chains.costs.shape), rng.standard_normal(chains.own.shape)
    arms = (chance > np.cumsum(shares[:-1], axis=0)[:, None]).sum(axis=0)
    kept, added, latent = _KEPT[arms], _ADDED[arms], given.to_latent(chains.own)
    proposed = kept * latent + added * noise
    own = np.where(arms, given.from_latent(proposed), typical + spreads * noise)
    log_ratio = 0.5 * (noise**2 - ((latent - kept * proposed) / added) ** 2).sum(axis=0)
    log_ratio += population_costs(chains.own, typical, spreads) - population_costs(own, typical, spreads)
    costs = subjects.costs(chains.points, own)
    accepted = _accepts(chains.costs - costs + np.where(arms, log_ratio, 0), rng)
    after = SubjectChains(
        chains.points, np.where(accepted, own, chains.own), np.where(accepted, costs, chains.costs)
    )

    count, jumps = arms.shape[1], (((after.own - chains.own) / spreads) ** 2).sum(axis=0).ravel()
    cells = (arms * count + np.arange(count)).ravel()
    tally = [np.bincount(cells, weights, len(_KEPT) * count) for weights in (None, jumps)]
    return after, np.reshape(tally, (2, -1, count))


def centred_move(subjects: Subjects, chains: SubjectChains, rng: np.random.Generator) -> SubjectChains:
    """New typical values, and then new spreads, for the own values as they are. It takes no solve.

    Each is drawn as if its prior were flat (a spread's in its logarithm), and its prior then accepts it.
    """
    space, points, count = subjects.space, chains.points, chains.own.shape[2]
    spreads = subjects.distribution(points)[1]
    drawn = chains.own.mean(axis=2, keepdims=True) + spreads * rng.standard_normal(spreads.shape) / count**0.5
    points = _by_the_prior(
        subjects, points, subjects.typical_columns, subjects.natural(drawn)[..., 0], 0.0, rng
    )
    if len(columns := subjects.spread_columns):
        squares = ((chains.own - subjects.distribution(points)[0]) ** 2).sum(axis=2)[subjects.open_spreads]
        drawn = np.sqrt(squares / rng.chisquare(count, squares.shape))
        linear = [not space.unknowns[k].log and k in space.free for k in columns]
        stretch = np.log(drawn / spreads[subjects.open_spreads, :, 0])[linear].sum(axis=0)
        points = _by_the_prior(subjects, points, columns, drawn, stretch, rng)
    return SubjectChains(points, chains.own, chains.costs)


def _by_the_prior(
    subjects: Subjects,
    points: Floats,
    columns: np.ndarray,
    values: Floats,
    log_ratio: Floats | float,
    rng: np.random.Generator,
) -> Floats:
    """`values` [column, chain] are natural ones. Those of a column that is not free are passed over."""
    space, vectors = subjects.space, subjects.space.vectors(points)
    vectors[:, columns] = values.T
    proposed = np.where(np.isin(space.free, columns), space.points(vectors), points)
    accepted = _accepts(space.prior.cost(points) - space.prior.cost(proposed) + log_ratio, rng)
    return np.where(accepted[:, None], proposed, points)


def joint_move(
    subjects: Subjects,
    chains: SubjectChains,
    sites: Sites,
    shape: Shape,
    steps: Floats,
    rng: np.random.Generator,
) -> tuple[SubjectChains, Bools]:
    """A new point, with each subject carried along so that its latent values stay. Gives who accepted.

    The point takes a Crank-Nicolson step (Cotter et al. 2013) in the `shape` of its posterior. Were all
    Gaussian, a step of 1 would be an independent draw from that posterior, however many subjects there are.
    """
    latent, log_density = shape.to_latent(chains.points)
    latent = np.sqrt(1 - steps**2)[:, None] * latent + steps[:, None] * rng.standard_normal(latent.shape)
    points, proposed_log_density = shape.from_latent(latent)
    points = np.where(np.isfinite(points), points, chains.points)
    before, after = sites.gaussians(subjects, chains.points), sites.gaussians(subjects, points)
    own = after.from_latent(before.to_latent(chains.own))
    proposed = SubjectChains(points, own, subjects.costs(points, own))

    def cost(state: SubjectChains, given: Gaussians) -> Floats:
        population = population_costs(state.own, *subjects.distribution(state.points))
        return subjects.space.prior.cost(state.points) + (state.costs + population + given.log_scales).sum(
            axis=1
        )

    accepted = _accepts(
        cost(chains, before) - cost(proposed, after) + log_density - proposed_log_density, rng
    )
    return proposed.or_else(accepted, chains), accepted
