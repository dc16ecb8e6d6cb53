"""A verdict does not rest on a fit that has not converged, nor on the luck of its sampler."""

from dataclasses import replace

import pytest

from engine.rivals import learning

AIM = "budget", 'aim = "model"\nbudget'


@pytest.fixture
def fitted_as(monkeypatch):
    """Real fits, whose evidence and diagnostics are then set by the model's number of unknowns."""

    def set_them(lead, error=0.01, unconverged=(), mends=False):
        learn, fits = learning.learn, []

        def changed(posterior, previous, *rest):
            belief = learn(posterior, previous, *rest)
            name = "plateau" if len(posterior.space.free) == 2 else "first"
            converged = name not in unconverged or (mends and name in fits)
            fits.append(name)
            return replace(
                belief,
                log_evidence=lead if name == "first" else 0.0,
                log_evidence_error=error,
                diagnostics=belief.diagnostics | {"converged": converged},
            )

        monkeypatch.setattr(learning, "learn", changed)

    return set_them


@pytest.mark.parametrize(
    ("fit", "why"),
    [
        ({"lead": 4.8}, None),
        ({"lead": 4.8, "error": 0.2}, "its Monte Carlo error reaches down to 0.985"),
        ({"lead": 30, "unconverged": ["first"]}, "its fit has not converged"),
        ({"lead": 8, "unconverged": ["plateau"]}, "the fit of plateau has not converged"),
        ({"lead": 30, "unconverged": ["plateau"]}, None),
        ({"lead": 8, "unconverged": ["first", "plateau"], "mends": True}, None),
    ],
)
def test_a_campaign_ends_only_at_a_firm_verdict(bench, fitted_as, fit, why):
    fitted_as(**fit)
    with bench.start(AIM, ("second = {", "# second = {"), ("q = {", "# q = {"), version_space=100) as study:
        proposal, result = study.ask(), study.result()
    assert result["models"]["first"]["probability"] > 0.99
    if why:
        assert proposal and result["decision"]["state"] == "open"
        assert why in result["decision"]["explanation"][0]
    else:
        assert proposal is None and result["decision"]["state"] == "settled"
