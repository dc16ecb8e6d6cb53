"""What the dashboard says of results to come, and of money that is not worth spending."""

from benchmarks.staged_run import RESULTS
from engine.record import events as ev


async def test_the_review_says_what_would_follow_a_low_result_and_a_high_one(dashboard, lab):
    following = [
        {**result, "experiment": name} for result, name in zip(RESULTS, ("late", "early"), strict=True)
    ]
    lab.propose(follow_ups=following, gain_param_error=0.021)
    async with dashboard(lab.run) as user:
        await user.press("a")
        await user.sees(
            "D_param -30% ± 2",
            "if A at 5 is low, 0.1 to 0.3 (40%): late",
            "if A at 5 is high, 2 to 9 (60%): early",
        )


async def test_a_campaign_that_stops_with_money_left_says_why_until_something_changes(dashboard, lab):
    stop = {"explanation": ["Still unknown: k1."]}
    advice = {"chosen": [], "runners_up": [], "tree": None, "notes": [], "stop": stop}
    lab.add(ev.Proposed([], lab.run.store_json(advice), 0.1))
    async with dashboard(lab.run) as user:
        await user.press("3")
        await user.sees("Nothing is worth buying with the 248,800 left", "Still unknown: k1.")
        lab.add(ev.SettingsChanged({"least_gain": 0.0}))
        await user.refresh()
        assert "worth buying" not in user.screen
        assert "Still unknown" not in user.screen
