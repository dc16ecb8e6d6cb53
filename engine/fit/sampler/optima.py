"""The search's optima as a check on the draws, and as a start for the modes that they have missed."""

import math
from collections.abc import Iterable

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.optimise.local import definite
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.resampling import normalised
from engine.fit.sampler.state import Draws, Target
from engine.fit.transport.approximation import Approximation
from engine.fit.transport.triangular import TriangularMap

DOUBT = 3.0  # rough log-evidences are divided by this before they share out the chains
_NEGLIGIBLE = 7.0  # in log-evidence
_FAR = 3.4  # a latent coordinate that no draw has: five widths out, as a map's tails are stretched
_MAPS_TIMES_UNKNOWNS, _FEWEST_MAPS = 256, 4  # of the weightiest, for the moves
_CHECKING_DRAWS, _TRIAL_DRAWS = 512, 12
_DAMPINGS = (0.0, *(10.0**k for k in range(1, 9)))
_ROUGHNESS = 30.0  # the cost over an optimum's that its draws may have, for each unknown: a Gaussian's is 0.5


class Optima:
    """With Laplace's approximation around each. It knows no bend or plateau, so its masses are rough."""

    def __init__(self, mover: Mover, points: Floats) -> None:
        self._mover, posterior, prior = mover, mover.posterior, mover.posterior.space.prior
        around = mover.quadratic(points)
        costs = around.cost + posterior.constant + prior.cost(points) + prior.log_normaliser
        precisions = definite(around.curvature + prior.precision)
        # Against a bound the density falls off as fast as the cost's slope, however little it curves.
        at_bound = (points <= prior.lower) | (points >= prior.upper)
        np.einsum("nii->ni", precisions)[...] += at_bound * (around.gradient + prior.gradient(points)) ** 2
        masses = 0.5 * (mover.size * math.log(2 * math.pi) - np.linalg.slogdet(precisions)[1]) - costs

        kept = np.argsort(-masses)[: np.sum(masses > masses.max() - mover.size - _NEGLIGIBLE)]
        self._points, self._costs, self._masses = points[kept], costs[kept], masses[kept]
        self._precisions = self._damped(precisions[kept])
        self.maps = self._maps(range(min(len(kept), max(_FEWEST_MAPS, _MAPS_TIMES_UNKNOWNS // mover.size))))

    def _damped(self, precisions: Floats) -> Floats:
        """Each is narrowed until the draws around its optimum no longer fly far off the bent ridges."""
        mover, prior = self._mover, self._mover.posterior.space.prior
        latent = mover.rng.standard_normal((mover.size, _TRIAL_DRAWS))
        damped, rough = precisions.copy(), np.arange(len(precisions))
        for damping in _DAMPINGS:
            if not len(rough):
                break
            tried = precisions[rough] + damping * np.diag(prior.sd**-2)
            offsets = np.linalg.solve(np.linalg.cholesky(tried).transpose(0, 2, 1), latent).transpose(0, 2, 1)
            points = np.nextafter(prior.clip(self._points[rough, None] + offsets), prior.centre)
            costs = mover.evaluate(Target(mover.posterior), points.reshape(-1, mover.size)).costs
            typical = np.quantile(costs.reshape(len(rough), -1), 0.3, axis=1, method="lower")
            is_smooth = typical < self._costs[rough] + _ROUGHNESS * (mover.size + 5)
            damped[rough[is_smooth]], rough = tried[is_smooth], rough[~is_smooth]
        return damped

    def _maps(self, rows: Iterable[int]) -> list[TriangularMap]:
        prior = self._mover.posterior.space.prior
        return [
            TriangularMap.gaussian(self._points[k], self._precisions[k], prior.lower, prior.upper)
            for k in rows
        ]

    def missed(self, draws: Draws | None, log_evidence: float) -> Approximation | None:
        """Around those that may matter beside this evidence, and that the draws do not cover."""
        wanted = self._masses > log_evidence - _NEGLIGIBLE
        if draws is not None:
            wanted &= ~self._covered(draws.pooled)
        if not wanted.any():
            return None
        return Approximation(self._maps(np.flatnonzero(wanted)), normalised(self._masses[wanted] / DOUBT))

    @np.errstate(invalid="ignore", over="ignore")  # a fresh point may lie on a bound
    def unsampled_mass(self, draws: Draws, log_evidence: float) -> float:
        """The posterior's mass around the optima where no chain has been, over that of the draws.

        It is an importance sample, which errs low where Laplace's approximation is poor. A point counts if
        the draws' own approximation underrates it more than it does any draw.
        """
        if (around := self.missed(draws, log_evidence)) is None:
            return 0.0
        mover, fitted, own = self._mover, self._mover.geometry.approximation, draws.pooled
        fresh = mover.evaluate(
            Target(mover.posterior, 0.0, around), around.sample(mover.rng, _CHECKING_DRAWS, mover.size)
        )
        beyond = fitted.cost(fresh.points) - fresh.costs > np.max(fitted.cost(own.points) - own.costs)
        log_weights = (fresh.reference_costs - fresh.costs - log_evidence)[beyond]
        return float(np.exp(log_weights[log_weights < np.inf]).sum() / _CHECKING_DRAWS)

    def _covered(self, draws: Draws) -> Bools:
        """An optimum lies amid its mode's draws, whose costs are about half the unknowns above its own."""
        prior, geometry = self._mover.posterior.space.prior, self._mover.geometry
        # No draw lies on a bound, but some come close.
        least, most = np.quantile(draws.points, [0.02, 0.98], axis=0)
        points = np.maximum(self._points, np.minimum(least, prior.lower + 0.2 * geometry.sd))
        points = np.minimum(points, np.maximum(most, prior.upper - 0.2 * geometry.sd))
        amid = (np.abs(geometry.approximation.to_latent(points)[0]) < _FAR).all(axis=2).any(axis=0)
        return amid & (self._costs > draws.costs.min() - self._mover.size / 2 - 3)
