"""A fixed sample of the SBML test suite. `python -m benchmarks sbml_suite` runs it whole."""

import pytest

from benchmarks.sbml_suite import by_default_path, by_reference, cases, outcome


@pytest.mark.parametrize(("simulate", "stride"), [(by_reference, 3), (by_default_path, 7)])
def test_sample(public_data, simulate, stride):
    suite = public_data / "sbml-test-suite"
    sample = list(cases(suite).items())[::stride]
    allowed = {"solve": ["right"], "solve-or-refuse": ["right", "refused"]}
    assert len(sample) > 100
    assert [name for name, expect in sample if outcome(suite / name, simulate) not in allowed[expect]] == []
