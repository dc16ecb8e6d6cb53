"""The search's optima as a check on the draws, and as a start for the modes that they have missed."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.fit.optimise.local import definite
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.resampling import normalised
from engine.fit.sampler.state import Draws, Target
from engine.fit.sampler.tempering import Tempered, greatest_evidence
from engine.fit.transport.approximation import Approximation
from engine.fit.transport.triangular import TriangularMap

DOUBT = 3.0  # rough log-evidences are divided by this before they share out the chains
_NEGLIGIBLE = 7.0  # in log-evidence
_FAR = 3.4  # a latent coordinate that no draw has: five widths out, as a map's tails are stretched
_ALIKE = 2.0  # an optimum with no larger latent coordinate in another's map is in the same place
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

        may_matter = masses > masses.max() - mover.size - _NEGLIGIBLE
        kept = np.argsort(-masses)[: may_matter.sum()]  # the weightiest first
        self._points, self._costs, self._masses = points[kept], costs[kept], masses[kept]
        self._precisions = self._damped(precisions[kept])
        self._taken: list[int] = []  # as islands
        most_maps = max(_FEWEST_MAPS, _MAPS_TIMES_UNKNOWNS // mover.size)
        self.maps = self._maps(range(min(len(kept), most_maps)))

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
            damped[rough[is_smooth]] = tried[is_smooth]
            rough = rough[~is_smooth]
        return damped

    def _maps(self, rows: Iterable[int]) -> list[TriangularMap]:
        prior = self._mover.posterior.space.prior
        return [
            TriangularMap.gaussian(self._points[k], self._precisions[k], prior.lower, prior.upper)
            for k in rows
        ]

    def _wanted(self, runs: Sequence[Tempered]) -> Ints:
        """Those that may matter beside the runs' evidence, and that none of them covers."""
        wanted = self._masses > greatest_evidence(runs) - _NEGLIGIBLE
        for run in runs:
            wanted &= ~self._covered(run.draws.pooled, run.approximation)
        return np.flatnonzero(wanted)

    def missed(self, runs: Sequence[Tempered], untaken: bool = False) -> Approximation | None:
        """Around the optima that the runs lack; with `untaken`, only those that have had no island."""
        rows = np.setdiff1d(self._wanted(runs), self._taken if untaken else [])
        return Approximation(self._maps(rows), normalised(self._masses[rows] / DOUBT)) if len(rows) else None

    def take_unlike(self, runs: Sequence[Tempered], most: int) -> list[TriangularMap]:
        """Around some that the runs lack: the weightiest, then each the farthest from all taken so far."""
        rows, before = np.setdiff1d(self._wanted(runs), self._taken), len(self._taken)
        scaled = self._points / self._mover.posterior.space.prior.sd
        while len(rows) and len(self._taken) < before + most:
            distances = np.linalg.norm(scaled[rows, None] - scaled[self._taken], axis=2)
            place = int(distances.min(axis=1).argmax()) if len(self._taken) > before else 0
            row = int(rows[place])
            self._taken.append(row)
            latent = self._maps([row])[0].to_latent(self._inside(rows))[0]
            is_alike = (np.abs(latent) < _ALIKE).all(axis=1)
            rows = rows[(rows != row) & ~is_alike]
        return self._maps(self._taken[before:])

    def _inside(self, rows: Ints) -> Floats:
        """A map has no density on a bound."""
        prior = self._mover.posterior.space.prior
        margins = 0.3 / np.sqrt(np.einsum("nii->ni", self._precisions[rows]))
        return np.clip(self._points[rows], prior.lower + margins, prior.upper - margins)

    @np.errstate(invalid="ignore", over="ignore")  # a fresh point may lie on a bound
    def unsampled_mass(self, draws: Draws, log_evidence: float) -> float:
        """The posterior's mass around the optima where no chain has been, over that of the draws.

        It is an importance sample, which errs low where Laplace's approximation is poor. A point counts if
        the draws' own approximation underrates it more than it does any draw.
        """
        run = Tempered(draws, np.array([log_evidence]), self._mover.geometry.approximation)
        if (around := self.missed([run])) is None:
            return 0.0
        mover, fitted, own = self._mover, self._mover.geometry.approximation, draws.pooled
        fresh = mover.evaluate(
            Target(mover.posterior, 0.0, around), around.sample(mover.rng, _CHECKING_DRAWS, mover.size)
        )
        beyond = fitted.cost(fresh.points) - fresh.costs > np.max(fitted.cost(own.points) - own.costs)
        log_weights = (fresh.reference_costs - fresh.costs - log_evidence)[beyond]
        return float(np.exp(log_weights[log_weights < np.inf]).sum() / _CHECKING_DRAWS)

    def _covered(self, draws: Draws, approximation: Approximation) -> Bools:
        """An optimum lies amid its mode's draws, whose costs are about half the unknowns above its own."""
        prior, sd = self._mover.posterior.space.prior, draws.points.std(axis=0)
        # No draw lies on a bound, but some come close.
        least, most = np.quantile(draws.points, [0.02, 0.98], axis=0)
        points = np.maximum(self._points, np.minimum(least, prior.lower + 0.2 * sd))
        points = np.minimum(points, np.maximum(most, prior.upper - 0.2 * sd))
        amid = (np.abs(approximation.to_latent(points)[0]) < _FAR).all(axis=2).any(axis=0)
        return amid & (self._costs > draws.costs.min() - self._mover.size / 2 - 3)
