"""What a fit takes over from the one before it, and how it knows that this still holds."""

from collections.abc import Iterable

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.belief import Belief, Lineage
from engine.fit.posterior import Posterior
from engine.fit.sampler.starts import Earlier
from engine.fit.sampler.tempering import Start

_INHERITED_MEMBERS = 64
_CHECKED_MEMBERS = 8


def inherited_guesses(posterior: Posterior, previous: Belief, rng: np.random.Generator) -> Floats:
    """For the search: the earlier optima, and then some members."""
    vectors = np.concatenate([previous.optima, previous.members[:_INHERITED_MEMBERS]])
    return _adopted(posterior, previous, vectors, rng)


def inherited_members(posterior: Posterior, previous: Belief, rng: np.random.Generator) -> Earlier | None:
    """For the sampler."""
    lineage = previous.lineage
    if len(previous.members) < 4 * len(posterior.space.free) or not (lineage and lineage.fingerprints):
        return None  # too few to learn a shape from, or just the prior
    points = _adopted(posterior, previous, previous.members[np.argsort(lineage.chains, kind="stable")], rng)
    if not set(lineage.fingerprints) <= set(posterior.fingerprints):
        return Earlier(points, same=False, narrowed=False)
    known = tuple(k for k, each in enumerate(posterior.fingerprints) if each in lineage.fingerprints)
    unchanged = previous.names == tuple(posterior.names) and np.allclose(
        lineage.costs, _first_costs(posterior, previous.members, known), rtol=0, atol=0.5
    )
    start = None
    if unchanged and previous.log_evidence is not None and not previous.is_unconverged:
        start = Start(known, points, previous.log_evidence)
    return Earlier(points, unchanged and len(known) == len(posterior.data), True, start)


def lineage_of(posterior: Posterior, members: Floats, chains: Ints, seconds: float) -> Lineage:
    """What the next fit will need to know of this one."""
    costs = _first_costs(posterior, members, range(len(posterior.data)))
    return Lineage(chains.tolist(), posterior.fingerprints, costs, seconds)


def _adopted(posterior: Posterior, previous: Belief, vectors: Floats, rng: np.random.Generator) -> Floats:
    """As points of this posterior. A value that is new, or no longer allowed, is drawn from the prior."""
    fresh = posterior.space.prior.sample(rng, len(vectors))
    return posterior.space.adopt(dict(zip(previous.names, vectors.T, strict=True)), fresh)


def _first_costs(posterior: Posterior, members: Floats, data_sets: Iterable[int]) -> list[float]:
    """The first members' costs on these data sets, which change with the model or the prior."""
    points, prior = posterior.space.points(members[:_CHECKED_MEMBERS]), posterior.space.prior
    costs = (posterior.cost_by_data_set(points) - posterior.constants)[:, list(data_sets)].sum(axis=1)
    return (costs + prior.cost(points) + prior.log_normaliser).tolist()
