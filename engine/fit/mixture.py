"""A smooth density for a population: one Gaussian for each of its clusters."""

from __future__ import annotations

import numpy as np
from scipy import special

from engine.arrays import Floats

_MOST_CLUSTERS = 8
_ROUNDS = 40


class Mixture:
    def __init__(self, weights: Floats, means: Floats, covariances: Floats) -> None:
        self._weights, self._means, self._covariances = weights / weights.sum(), means, covariances
        self._precisions = np.linalg.inv(covariances)
        self._offsets = np.log(self._weights) - 0.5 * np.linalg.slogdet(covariances)[1]

    @classmethod
    def fit(cls, points: Floats, spread: Floats) -> Mixture:
        """Expectation-maximisation, with clusters added while the Bayesian information criterion improves."""
        count, size = points.shape
        best, best_score = cls._fit_clusters(points, spread, 1), np.inf
        for clusters in range(1, _MOST_CLUSTERS + 1):
            if clusters > 1 and count < clusters * (size + 2):
                break
            mixture = cls._fit_clusters(points, spread, clusters)
            score = mixture.cost(points).sum() + clusters * (size + 1) * (size + 2) / 4 * np.log(count)
            if score >= best_score:
                break
            best, best_score = mixture, score
        return best

    @classmethod
    def _fit_clusters(cls, points: Floats, spread: Floats, clusters: int) -> Mixture:
        # Each next seed is the point farthest from those so far.
        scaled = points / spread
        distances = [np.linalg.norm(scaled - scaled.mean(axis=0), axis=1)]
        for _ in range(clusters):
            seed = scaled[np.min(distances, axis=0).argmax()]
            distances.append(np.linalg.norm(scaled - seed, axis=1))
        shares = np.eye(clusters)[np.argmin(distances[1:], axis=0)].T
        least = np.where(np.ptp(points, axis=0) > 0, 1e-6, 1.0) * spread**2
        for _ in range(_ROUNDS if clusters > 1 else 1):
            sizes = shares.sum(axis=1) + 1e-9
            means = shares @ points / sizes[:, None]
            offsets = points - means[:, None]
            scatter = (offsets * shares[..., None]).transpose(0, 2, 1) @ offsets / sizes[:, None, None]
            # Few rows cannot rule a direction out, so each cluster gets back some of each column's variance.
            variances = np.einsum("kii->ki", scatter) + 1e-4 * spread**2
            ridge = variances * np.minimum(1, points.shape[1] / sizes**2)[:, None] + least
            mixture = cls(sizes, means, scatter + ridge[:, None] * np.eye(len(spread)))
            shares = special.softmax(mixture._log_densities(points)[0], axis=0)
        return mixture

    def given_last(self, values: Floats) -> Mixture:
        """The mixture over the other columns, once the last ones are known."""
        if not len(values):
            return self
        free = self._means.shape[1] - len(values)
        known = Mixture(self._weights, self._means[:, free:], self._covariances[:, free:, free:])
        log_densities, pulls = known._log_densities(values[None])
        cross = self._covariances[:, :free, free:]
        return Mixture(
            special.softmax(log_densities[:, 0]) + 1e-300,
            self._means[:, :free] + np.einsum("kij,kj->ki", cross, pulls[:, 0]),
            self._covariances[:, :free, :free] - cross @ known._precisions @ cross.transpose(0, 2, 1),
        )

    @property
    def precision(self) -> Floats:
        """That of a typical cluster."""
        return np.linalg.inv(np.tensordot(self._weights, self._covariances, 1))

    def moments(self) -> tuple[Floats, Floats]:
        mean = self._weights @ self._means
        variances = np.einsum("kii->ki", self._covariances) + (self._means - mean) ** 2
        return mean, np.sqrt(self._weights @ variances)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        clusters = rng.choice(len(self._weights), count, p=self._weights)
        noise = rng.standard_normal((count, self._means.shape[1]))
        draws = self._means[:, None] + noise @ np.linalg.cholesky(self._covariances).transpose(0, 2, 1)
        return draws[clusters, np.arange(count)]

    def cost(self, points: Floats) -> Floats:
        return -np.logaddexp.reduce(self._log_densities(points)[0], axis=0)

    def gradient(self, points: Floats) -> Floats:
        log_densities, pulls = self._log_densities(points)
        return np.einsum("kn,kni->ni", special.softmax(log_densities, axis=0), pulls)

    def _log_densities(self, points: Floats) -> tuple[Floats, Floats]:
        """By cluster and point, with each cluster's precision times the point's offset from it."""
        offsets = points - self._means[:, None]
        pulls = offsets @ self._precisions
        return self._offsets[:, None] - 0.5 * (offsets * pulls).sum(axis=2), pulls
