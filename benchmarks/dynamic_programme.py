"""The best policy for a small problem, on a grid of its unknowns. It uses nothing of the engine.

Results are sorted into kinds by k-means, which makes each experiment a finite channel P(kind | grid point).
The least error to expect then follows by backward induction.
"""

import warnings

import numpy as np
from scipy.cluster import vq

from benchmarks.small_problems import Small

_SIDES = {1: 1024, 2: 72, 3: 18}  # grid points along each unknown
_LAST_KINDS = 160  # of the last result, on which no purchase depends
_DRAWS = 120_000  # for each channel


class Programme:
    def __init__(self, small: Small) -> None:
        self.small, rng = small, np.random.default_rng(0)
        side, ends = _SIDES[len(small.bounds)], np.log10(list(small.bounds.values()))
        self.steps = (ends[:, 1] - ends[:, 0]) / side
        axes = [low + (np.arange(side) + 0.5) * step for (low, _), step in zip(ends, self.steps, strict=True)]
        self.grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        self.prior = np.full(len(self.grid), 1 / len(self.grid))
        self._targets = self.grid[:, [name in small.targets for name in small.bounds]]
        self.means = {name: self.readings(name, self.grid) for name in small.menu}
        self._early = [self._channel(means, small.outcomes, rng) for means in self.means.values()]
        self._last = [self._channel(means, _LAST_KINDS, rng) for means in self.means.values()]

    def readings(self, experiment: str, points: np.ndarray) -> np.ndarray:
        return self.small.menu[experiment](
            **dict(zip(self.small.bounds, 10 ** points.T[..., None], strict=True))
        )

    def _channel(self, means: np.ndarray, kinds: int, rng: np.random.Generator) -> np.ndarray:
        """[grid point, kind of result]"""
        repeats = _DRAWS // len(means)
        results = self.small.noise.draw(np.repeat(means, repeats, axis=0), rng)
        sample = rng.permutation(results)[: 30 * max(kinds, 30)]
        if len(centres := np.unique(sample, axis=0)) > kinds:
            with warnings.catch_warnings(action="ignore"):  # of kinds that end up empty
                centres = vq.kmeans2(sample, kinds, iter=8, minit="++" if kinds < 30 else "points", seed=1)[0]
        channel = np.zeros((len(means), len(centres)))
        np.add.at(channel, (np.arange(len(results)) // repeats, vq.vq(results, centres)[0]), 1 / repeats)
        return channel

    def updated(self, weights: np.ndarray, experiment: str, result: np.ndarray) -> np.ndarray:
        """The exact posterior after this very result."""
        logs = self.small.noise.log_density(result, self.means[experiment]).sum(axis=1)
        weights = weights * np.exp(logs - logs[weights > 0].max(), where=weights > 0, out=np.zeros(len(logs)))
        return weights / weights.sum()

    def error(self, weights: np.ndarray) -> float:
        """D_param of the posterior mean, with the variance within a cell of the grid."""
        return float(self._after(weights[None], np.ones((len(weights), 1)), slice(None))[0])

    def errors_after(self, weights: np.ndarray, purchases: int) -> dict[str, float]:
        """For each next experiment, the error to expect if the best policy makes the other purchases."""
        return dict(zip(self.small.menu, self._values(weights[None], purchases)[:, 0].tolist(), strict=True))

    def _values(self, weights: np.ndarray, purchases: int) -> np.ndarray:
        """[experiment, row of weights]. Each row sums to 1."""
        if purchases == 1:
            live = weights.max(axis=0) > 1e-12
            return np.array([self._after(weights, channel, live) for channel in self._last])
        joint = np.concatenate([weights[:, None] * channel.T for channel in self._early], axis=1)
        chances = joint.sum(axis=2)
        possible = chances > 1e-9
        # Many sequences of results lead to one posterior.
        posteriors = joint[possible] / chances[possible, None]
        keys = (posteriors @ np.cos(np.arange(joint.shape[2]) ** 1.5)).round(12)
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        chances[possible] *= self._values(posteriors[first], purchases - 1).min(axis=0)[places]
        starts = np.cumsum([0, *(channel.shape[1] for channel in self._early[:-1])])
        return np.add.reduceat(chances * possible, starts, axis=1).T

    def _after(self, weights: np.ndarray, channel: np.ndarray, live: np.ndarray | slice) -> np.ndarray:
        weights, channel, targets = weights[:, live], channel[live], self._targets[live]
        chances = weights @ channel + 1e-300
        explained = sum(((weights * target) @ channel) ** 2 / chances for target in targets.T).sum(axis=1)
        within = np.sum(self.steps[[name in self.small.targets for name in self.small.bounds]] ** 2) / 12
        return (weights @ (targets**2).sum(axis=1) - explained + within) / targets.shape[1]
