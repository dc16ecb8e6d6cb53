"""The classic rules for telling models apart, on a sampler of their own. Nothing here uses the engine."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import special

from benchmarks.rival_cases import Case, Model

_PARTICLES, _MOVES = 2_000, 8
_REJECTED = 0.01
_HOPELESS = 30  # so far behind in log-evidence, a model is dropped


class Particles:
    """One model's posterior and evidence, by tempering in each new result (Chopin 2002)."""

    def __init__(self, case: Case, model: Model, rng: np.random.Generator) -> None:
        self._case, self._model, self._rng = case, model, rng
        self._widths = np.array(list(case.noise.values()))
        self._logs = rng.uniform(*model.log_bounds, (_PARTICLES, len(model.bounds)))
        self._log_weights, self.log_evidence = np.full(_PARTICLES, -np.log(_PARTICLES)), 0.0
        # By experiment, the number of results and their sum. One that is being tempered in counts in part.
        self._counts = np.zeros(len(case.settings))
        self._sums = np.zeros((len(case.settings), len(self._widths)))

    def moments(self, noise):
        """By experiment, the mean and the covariance of a result."""
        means, weights = self._model.means(np.exp(self._logs), self._case.settings), np.exp(self._log_weights)
        mean = np.tensordot(weights, means, 1)
        offsets = (means - mean).transpose(1, 2, 0)
        return mean, (offsets * weights) @ offsets.transpose(0, 2, 1) + noise

    def _squares(self, logs, experiments, results):
        """[particle, experiment]"""
        means = self._model.means(np.exp(logs), self._case.settings[experiments])
        return (((means - results) / self._widths) ** 2).sum(axis=2)

    def _log_likelihoods(self, logs):
        """Less a constant."""
        read = np.flatnonzero(self._counts)
        counts = self._counts[read]
        return -0.5 * self._squares(logs, read, self._sums[read] / counts[:, None]) @ counts

    def add(self, experiment: int, result) -> None:
        left = 1.0
        while left:
            latest, step = -0.5 * self._squares(self._logs, [experiment], result)[:, 0], left
            while _effective(self._log_weights + step * latest) < _PARTICLES / 3:
                step /= 1.5
            gained = np.logaddexp.reduce(self._log_weights + step * latest)
            self._log_weights += step * latest - gained
            self.log_evidence += gained
            self._counts[experiment] += step
            self._sums[experiment] += step * result
            left -= step
            if left or _effective(self._log_weights) < _PARTICLES / 2:
                self._renew()

    def _renew(self) -> None:
        """Resamples, and moves by differences of other particles, on several scales (ter Braak 2006)."""
        rng, (low, high) = self._rng, self._model.log_bounds
        self._logs = rng.choice(self._logs, _PARTICLES, p=np.exp(self._log_weights))
        self._log_weights[:] = -np.log(_PARTICLES)
        now = self._log_likelihoods(self._logs)
        for _ in range(_MOVES):
            scales = 10 ** rng.uniform(-1.2, 0, (_PARTICLES, 1))
            one, other = rng.integers(_PARTICLES, size=(2, _PARTICLES))
            tried = self._logs + scales * (self._logs[one] - self._logs[other])
            tried += 1e-6 * rng.standard_normal(tried.shape)
            then = self._log_likelihoods(tried)
            inside = ((tried > low) & (tried < high)).all(axis=1)
            taken = inside & (np.log(rng.random(_PARTICLES)) < then - now)
            self._logs[taken], now[taken] = tried[taken], then[taken]


def _effective(log_weights) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return weights.sum() ** 2 / (weights @ weights)


def _trace(matrices):
    return np.einsum("eii->e", matrices)


def box_hill(moments, probabilities, noise):
    """Box and Hill (1967), for several responses: a bound on the fall in the models' entropy."""
    total = 0.0
    for i, j in itertools.combinations(range(len(moments)), 2):
        (one, first), (other, second) = moments[i], moments[j]
        inverses, gap = np.linalg.inv([first, second]), one - other
        unlike = _trace(first @ inverses[1] + second @ inverses[0]) - 2 * len(noise)
        apart = np.einsum("ei,eij,ej->e", gap, inverses.sum(axis=0), gap)
        total += probabilities[i] * probabilities[j] * (unlike + apart)
    return total


def buzzi_ferraris(moments, probabilities, noise):
    """Buzzi-Ferraris, Forzatti and Canu (1990): the best T statistic over pairs that are not rejected."""
    kept = np.argsort(-probabilities)[: max(2, np.sum(probabilities > _REJECTED))]
    scores = []
    for i, j in itertools.combinations(kept, 2):
        inverse, gap = np.linalg.inv(moments[i][1] + moments[j][1]), moments[i][0] - moments[j][0]
        scores.append(np.einsum("ei,eij,ej->e", gap, inverse, gap) + _trace(2 * noise @ inverse))
    return np.max(scores, axis=0)


RULES: dict[str, Callable | None] = {"random": None, "Box–Hill": box_hill, "Buzzi-Ferraris": buzzi_ferraris}


def play(case: Case, rule: Callable | None, budget: float, start, measure, seed) -> tuple[str | None, float]:
    """The model that passes 0.99, if any does, and the money spent. A rule's score counts per credit."""
    rng, noise = np.random.default_rng(seed), np.diag(np.square(list(case.noise.values())))
    models, spent, buying = [Particles(case, model, rng) for model in case.models.values()], 0.0, list(start)
    while True:
        for experiment in buying:
            result = measure(experiment)
            best = max(each.log_evidence for each in models)
            for particles in models:
                if particles.log_evidence > best - _HOPELESS:
                    particles.add(experiment, result)
                else:
                    particles.log_evidence = -np.inf
        probabilities = special.softmax([each.log_evidence for each in models])
        affordable = case.prices <= budget - spent + 1e-9
        if probabilities.max() >= 0.99:
            return list(case.models)[probabilities.argmax()], spent
        if not affordable.any():
            return None, spent
        if rule is None:
            scores = rng.random(len(case.prices))
        else:
            scores = rule([each.moments(noise) for each in models], probabilities, noise) / case.prices
        buying = [int(np.where(affordable, scores, -np.inf).argmax())]
        spent += case.prices[buying[0]]
