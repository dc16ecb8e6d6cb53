import edentui
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.record.run import RunDirectory

CAMPAIGN = """budget = 1000
targets = "*"
parameters.V = { median = 10, log10_sd = 0.1 }
noise = { absolute = 2 }
constraints.toxic = "plasma < 20"
assays.blood = { price = 10, observe = "plasma", times = [1] }
perturbations.run = { price = "100 + 0.5 * dose", set = { x = "dose" }, vary.dose = { bounds = [1, 500] } }
"""


async def test_a_setting_is_changed_in_the_review_and_a_risk_is_confirmed_twice(
    dashboard, campaign_from, tmp_path
):
    campaign_from("x = 0; V = 10; plasma := x / V; x' = -0.2 * x", CAMPAIGN)
    with edentui.load_campaign(tmp_path / "campaign.toml").start(
        tmp_path / "run", workers=1, version_space=200
    ) as study:
        (proposal,) = study.proposals()
    run = RunDirectory(tmp_path / "run")

    def send(request):
        with hold(run) as held:
            return handle(held, request)

    async with dashboard(run, size=(100, 34), send=send) as user:
        await user.press("a")
        await user.sees("would break 'toxic'", f"{proposal.settings['dose']:g}:100%", "change a setting")
        await user.press("s", "ctrl+u")
        await user.type("400")
        await user.press("enter")
        await user.sees("cost 310", "D_param", "'toxic' is broken")
        await user.press("y")
        await user.sees("Order it anyway?")
        assert not run.state().pending
        await user.press("y")
        await user.sees("committed 310")
    assert run.state().pending[0].settings == {"dose": 400}
