"""The chains' history, under a mover whose every draw is the number of its step."""

from types import SimpleNamespace

import numpy as np

from engine.fit.sampler.chains import Chains
from engine.fit.sampler.state import Draws


class Counter:
    """Its approximation is the last step that it was fitted to."""

    posterior, size, chains, jump, seconds, fitting_seconds = None, 1, 512, 1.0, 0.0, 1.0
    geometry = SimpleNamespace(approximation=0)

    def step_seconds(self, chains):
        return 0.1

    def stress_slow_unknowns(self, recent):
        pass

    def tune(self, target, points, detail):
        self.geometry = SimpleNamespace(approximation=points.max())

    def sweep(self, target, start, count, spacing):
        self.seconds += 0.1 * count * spacing
        steps = start.costs[:, None] + spacing * np.arange(1, count + 1)
        return Draws(steps[..., None], steps, steps)


def growing():
    chains = Chains(Counter(), Draws(np.zeros((2, 1, 1)), *np.zeros((2, 2, 1))), wanted=20)
    for _ in range(40):
        chains.lengthen(0.2)
        yield chains


def test_a_thinned_history_stays_evenly_spaced_from_the_start_to_the_last_step():
    for chains in growing():
        steps = chains.without(0).costs[0]
        [spacing] = set(np.diff(steps))
        assert steps[0] < spacing and steps[-1] == chains.steps
        assert chains.without(0.9).costs[0].tolist() == steps[-20:].tolist()
    assert spacing >= 8


def test_the_evidence_rests_on_draws_that_its_approximation_has_not_seen():
    for chains in growing():
        fitted_to, draws = chains.unseen(chains.without(0))
        assert fitted_to < draws.costs.min() and draws.costs.max() == chains.steps
    assert chains.steps / 3 < fitted_to <= 0.7 * chains.steps
