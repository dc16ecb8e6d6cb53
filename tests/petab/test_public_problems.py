import numpy as np
import pytest

from benchmarks.petab_data import published, suite_cases
from benchmarks.petab_suite import GRADIENT_TOLERANCE, faults_of, gradient_error
from engine.exchange.evaluate import evaluate_nominal
from engine.fit.posterior import Posterior
from engine.solve.runs import PRECISE, Accuracy


def test_every_case_of_the_test_suite(public_data):
    cases = suite_cases(public_data)
    assert cases
    assert {str(case): faults for case in cases if (faults := faults_of(case))} == {}


def test_every_benchmark_with_a_reference_matches_it(public_data):
    known = [problem for problem in published(public_data).values() if problem.llh is not None]
    found = {problem.name: evaluate_nominal(problem.petab).llh for problem in known}
    assert known
    assert found == pytest.approx({problem.name: problem.llh for problem in known}, rel=1e-4)


@pytest.mark.parametrize("name", ["Blasi", "Boehm", "Brannmark", "Fujita", "Raia"])
def test_gradients_agree_with_central_differences(public_data, name):
    assert gradient_error(published(public_data)[name]) < GRADIENT_TOLERANCE


def test_a_long_cascade_that_starts_late_is_followed_without_a_floor(public_data):
    """Chen's 500 states rise from zero at time 1799.99, where the clock is coarse."""
    petab = published(public_data)["Chen"].petab
    posterior = Posterior(petab.problem, petab.problem.data)
    plan, vector = posterior.observer.plan, np.array([[petab.nominal[name] for name in posterior.names]])
    with_floor = plan.solve(vector, Accuracy(rtol=1e-9, atol=1e-16)).values
    assert plan.solve(vector, PRECISE).values == pytest.approx(with_floor, rel=1e-5)
