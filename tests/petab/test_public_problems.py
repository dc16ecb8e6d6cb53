import pytest

from benchmarks.petab_data import published, suite_cases
from benchmarks.petab_suite import GRADIENT_TOLERANCE, faults_of, gradient_error
from engine.exchange.evaluate import evaluate_nominal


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
