"""Blocks: a few unknowns that belong together, with an approximation of their own, given their neighbours.

A large model has parts, and each part may have regimes. Every combination of those is a regime of the whole,
so no mixture over all the unknowns can hold them. A mixture for each part can.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.prior import Prior
from engine.fit.sampler.diagnostics import normal_scores
from engine.fit.transport.approximation import Approximation
from engine.fit.transport.training import Scope
from engine.workers.executor import Executor, InProcess

_MOST_MEMBERS, _MOST_GIVEN, _MOST_REGIMES = 7, 8, 6  # of one block; larger blocks mixed no sooner
_LEAST_TIE = 0.04  # summed squared correlations with a block, for an unknown to join it
_DETAIL = 2  # times the usual draws, so that a rare regime has enough of them


@dataclass(frozen=True, eq=False)
class Block:
    columns: Ints  # first those that are given, then its members
    given: int
    approximation: Approximation

    @property
    def members(self) -> Ints:
        return self.columns[self.given :]


def fit_blocks(
    draws: Floats, curvatures: Floats, slowness: Floats, count: int, prior: Prior, executor: Executor
) -> list[Block]:
    """Around the slowest unknowns. `curvatures` are Gauss–Newton matrices at some of the `draws`."""
    in_fit, in_draws = _ties_in_the_fit(curvatures, draws.std(axis=0)), _ties_in_the_draws(draws)
    waiting, groups = list(np.argsort(-slowness)), list[tuple[Ints, Ints]]()
    while waiting and len(groups) < count:
        members = _grown(waiting[0], in_fit + in_draws)
        pulls = in_fit[members].sum(axis=0)
        given = [k for k in np.argsort(-pulls) if k not in members][:_MOST_GIVEN]
        groups.append((np.array(given, int), np.array(members)))
        waiting = [k for k in waiting if k not in members]
    return executor.map(_fit_block, (draws, prior), groups)


def _ties_in_the_fit(curvatures: Floats, sd: Floats) -> Floats:
    """Squared partial correlations, averaged over the places where the curvatures were taken."""
    scaled = curvatures * np.outer(sd, sd) + np.eye(len(sd))
    stiffness = np.einsum("nii->ni", scaled)
    return np.mean(scaled**2 / (stiffness[:, :, None] * stiffness[:, None, :]), axis=0)


def _ties_in_the_draws(draws: Floats) -> Floats:
    """Squared correlations of the ranks. They show what a change of regime moves together."""
    scores = normal_scores(draws)
    return (scores.T @ scores / len(scores)) ** 2


def _grown(first: int, ties: Floats) -> list[int]:
    """Each next member is the unknown that is most tied to those so far."""
    members = [first]
    while len(members) < _MOST_MEMBERS:
        pulls = ties[members].sum(axis=0)
        pulls[members] = 0
        if pulls.max() < _LEAST_TIE:
            break
        members.append(int(pulls.argmax()))
    return members


def _fit_block(draws: Floats, prior: Prior, group: tuple[Ints, Ints]) -> Block:
    columns, given = np.concatenate(group), len(group[0])
    scope = Scope(prior.lower[columns], prior.upper[columns], prior.sd[columns], given)
    return Block(
        columns, given, Approximation.fit(draws[:, columns], scope, InProcess(), _DETAIL, _MOST_REGIMES)
    )
