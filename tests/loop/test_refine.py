from dataclasses import replace

from click.testing import CliRunner

import edentui
from edentui.cli.status import status
from engine.fit import learner

CAMPAIGN = """model = "model.ant"
budget = 1
data = [{ file = "d.csv", perturbation = "wild_type" }]
parameters = { "k?" = { bounds = [0.001, 100] } }
noise = { absolute = 0.001 }
assays = { y = { price = 1, observe = ["y"], times = [1] } }"""


def test_a_fit_that_has_not_converged_is_shown_as_such_until_it_has_worked_on(write, tmp_path, monkeypatch):
    campaign = write(CAMPAIGN, "y' = -(k1 + k2 + k3) * y; y = 1; k1 = 1; k2 = 1; k3 = 1", d="time,y\n1,0.6\n")
    usual, run = learner.sampling_goal, tmp_path / "run"

    def said():
        return CliRunner().invoke(status, [str(run)]).stdout

    with edentui.load_campaign(campaign).start(run, workers=1, version_space=500) as study:
        with monkeypatch.context() as short:
            short.setattr(learner, "sampling_goal", lambda *a, **k: replace(usual(*a, **k), seconds=0.01))
            before = study.result()
        assert not before["diagnostics"]["converged"]
        assert "not converged" in said()
        assert before["interval90"]["k1"][0] < 0.00105

        after = study.refine()
        assert after["diagnostics"]["converged"]
        assert "not converged" not in said()
        assert after["interval90"]["k1"][1] < before["interval90"]["k1"][1]
        assert study.refine() == after
