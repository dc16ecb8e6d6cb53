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
        self._experiments, self._results, self.log_evidence = [], [], 0.0

    def means(self):
        return self._model.means(np.exp(self._logs), self._case.settings)

    def _log_likelihoods(self, logs):
        """[particle, result], less a constant that all models share."""
        means = self._model.means(np.exp(logs), self._case.settings[self._experiments])
        return -0.5 * (((means - self._results) / self._widths) ** 2).sum(axis=2)

    def add(self, experiment: int, result) -> None:
        self._experiments.append(experiment)
        self._results.append(result)
        powers = np.append(np.ones(len(self._results) - 1), 0.0)
        while powers[-1] < 1:
            latest, step = self._log_likelihoods(self._logs)[:, -1], 1 - powers[-1]
            while 1 / np.sum(special.softmax(step * latest) ** 2) < _PARTICLES / 3:
                step /= 1.5
            powers[-1] = min(powers[-1] + step + 1e-15, 1)
            self.log_evidence += special.logsumexp(step * latest) - np.log(_PARTICLES)
            self._logs = self._rng.choice(self._logs, _PARTICLES, p=special.softmax(step * latest))
            self._move(powers)

    def _move(self, powers) -> None:
        """By differences of other particles, on several scales (ter Braak 2006)."""
        rng, (low, high) = self._rng, self._model.log_bounds
        now = self._log_likelihoods(self._logs) @ powers
        for _ in range(_MOVES):
            scales = 10 ** rng.uniform(-1.2, 0, (_PARTICLES, 1))
            one, other = rng.integers(_PARTICLES, size=(2, _PARTICLES))
            tried = self._logs + scales * (self._logs[one] - self._logs[other])
            tried += 1e-6 * rng.standard_normal(tried.shape)
            then = self._log_likelihoods(tried) @ powers
            taken = ((tried > low) & (tried < high)).all(axis=1) & (
                np.log(rng.random(_PARTICLES)) < then - now
            )
            self._logs[taken], now[taken] = tried[taken], then[taken]


def _moments(particles: Particles, noise):
    """By experiment, the mean and the covariance of a result."""
    means = particles.means()
    offsets = means - means.mean(axis=0)
    return means.mean(axis=0), np.einsum("nei,nej->eij", offsets, offsets) / len(means) + noise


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


def play(case: Case, rule: Callable | None, start, measure, seed) -> tuple[str | None, float]:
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
        affordable = case.prices <= case.budget - spent + 1e-9
        if probabilities.max() >= 0.99:
            return list(case.models)[probabilities.argmax()], spent
        if not affordable.any():
            return None, spent
        if rule is None:
            scores = rng.random(len(case.prices))
        else:
            scores = rule([_moments(each, noise) for each in models], probabilities, noise) / case.prices
        buying = [int(np.where(affordable, scores, -np.inf).argmax())]
        spent += case.prices[buying[0]]
