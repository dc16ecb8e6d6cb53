import numpy as np
import pytest
from scipy import optimize

from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.model.expr import apply, number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.workers.executor import InProcess, Work
from engine.workers.pool import open_executor

NOISE = Noise(absolute=number(0.1))


def polynomial(t, *coefficients):
    return sum(coefficient * t**k for k, coefficient in enumerate(coefficients))


@pytest.mark.parametrize("seed", range(5))
def test_descent_finds_bounded_least_squares_with_an_unknown_held(curve_fit, seed):
    rng, times = np.random.default_rng(seed), np.linspace(0, 2, 9)
    values, starts = rng.normal(0, 2, 9), rng.uniform(-1, 1, (3, 4))
    posterior = curve_fit(
        polynomial, [Unknown(name, -1, 1, False) for name in "abcd"], NOISE, (times, values)
    )
    found = descend(Objective(posterior), starts, Stopping(1e-9), fixed=np.eye(3, 4, dtype=bool))
    design = np.vander(times, 4, increasing=True)
    for k, (start, point) in enumerate(zip(starts, found.points, strict=True)):
        rest = optimize.lsq_linear(
            np.delete(design, k, 1), values - start[k] * design[:, k], (-1, 1), tol=1e-14
        )
        assert point == pytest.approx(np.insert(rest.x, k, start[k]), abs=1e-4)


def test_the_search_finds_the_one_frequency_among_many_false_optima(curve_fit):
    times = np.sort(np.random.default_rng(0).uniform(0, 10, 30))
    unknowns = [Unknown("w", 0.1, 30, True), Unknown("phase", 0, 6, False)]
    posterior = curve_fit(
        lambda t, w, p: apply("cos", w * t + p), unknowns, NOISE, (times, np.cos(17 * times + 2))
    )
    search = CooperativeSearch(posterior, first_guesses(posterior), (0,), Work(InProcess()), centred=False)
    search.persist(8, 10.0)
    assert posterior.space.vectors(search.best.points[:1])[0] == pytest.approx([17, 2], abs=0.01)


def test_the_search_is_the_same_on_any_number_of_workers(curve_fit):
    times, unknowns = np.linspace(0, 2, 20), [Unknown(f"c{k}", -9, 9, False) for k in range(12)]
    posterior = curve_fit(polynomial, unknowns, NOISE, (times, np.sin(4 * times)))

    def optima(executor):
        search = CooperativeSearch(posterior, first_guesses(posterior), (1,), Work(executor), centred=True)
        for _ in range(3):
            search.advance(0)
        return search.best.points

    with open_executor(3) as pool:
        assert np.array_equal(optima(pool), optima(InProcess()))
