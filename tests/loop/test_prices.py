import edentui

CAMPAIGN = """
model = "model.ant"
budget = 150
parameters.k = { bounds = [0.01, 10] }
noise.absolute = 0.05
perturbations.mutant = { price = 0, setup_price = 100, set = { x = 2 } }
assays.course = { price = 10, observe = ["x"], times = [1, 2] }
"""


def test_a_set_up_that_a_failed_order_paid_for_is_not_due_again(tmp_path):
    (tmp_path / "model.ant").write_text("x' = -k*x; x = 1; k = 1")
    (tmp_path / "campaign.toml").write_text(CAMPAIGN)
    campaign = edentui.load_campaign(tmp_path / "campaign.toml")
    with campaign.start(tmp_path / "run", seed=1, workers=1, version_space=50, walks=20) as study:
        first = study.ask()
        study.fail(first, refund=True)
        second = study.ask()
        study.fail(second)
        assert [each.price for each in (first, second, study.ask())] == [110, 110, 10]
