import threading
from pathlib import Path

import pytest

from benchmarks.staged_run import StagedRun
from edentui.dashboard.actions import ACTIONS
from edentui.dashboard.chrome import key_name
from engine.errors import InputError
from engine.link import protocol as ask
from engine.record import events as ev


def refuse(request):
    raise InputError("That will [b]not do.")


async def test_one_key_pauses_and_resumes(dashboard, simulated):
    simulated.propose()
    async with dashboard(simulated.run) as user:
        await user.press("p")
        await user.sees("Pausing")
        simulated.add(ev.Paused())
        await user.press("p")
        await user.sees("Resuming")
    assert user.sent == [ask.Pause(), ask.Resume()]


@pytest.mark.parametrize("keys", ["q", "ctrl+c", "h ctrl+c"])
async def test_detaching_asks_nothing_of_the_engine(dashboard, simulated, keys):
    async with dashboard(simulated.run) as user:
        await user.press(*keys.split())
        assert user.app.return_code == 0
    assert user.sent == []


async def test_stopping_is_confirmed_by_y_alone(dashboard, simulated):
    async with dashboard(simulated.run) as user:
        await user.press("X", "enter", "escape", "X", "n")
        assert user.sent == []
        await user.press("X", "y")
        await user.sees("Done.")
    assert user.sent == [ask.Stop()]


@pytest.mark.parametrize(
    ("keys", "typed", "request_"),
    [
        ("h", "2", ask.Set({"horizon": "2"})),
        ("w", "500", ask.Set({"walks": "500"})),
        ("b", "900", ask.Set({"step_budget": "900"})),
        ("B", "12.5", ask.Budget(12.5)),
        ("P down enter", "90", ask.Price("strain0/pair:A+B1", 90)),
        ("f enter", "0", ask.Fail("p4", 0, True, "")),
        ("R enter", "mixed up", ask.Retract("strain0/pair:A+B3", False, True, "mixed up")),
    ],
)
async def test_forms_send_what_was_typed(dashboard, lab, keys, typed, request_):
    lab.order()
    async with dashboard(lab.run) as user:
        for key in keys.split():
            await user.press(key)
            await user.sees("strain0" if keys[0] in "PfR" else "cancel")
        await user.type(typed)
        await user.press("enter")
        await user.sees("Done.")
    assert user.sent == [request_]


async def test_a_refusal_keeps_the_form_and_what_was_typed(dashboard, lab):
    async with dashboard(lab.run, send=refuse) as user:
        await user.press("B", *"1,5", "enter")
        await user.sees("must be a plain number", "› 1,5")
        assert user.sent == []
        await user.press("backspace", "backspace", "enter")
        await user.sees("That will [b]not do.", "Change the budget")


async def test_the_review_explains_and_nothing_is_spent_before_the_price_is_seen(dashboard, simulated):
    simulated.propose()
    priced = threading.Event()

    def engine(request):
        priced.wait(30)
        if not request.preview:
            simulated.add(ev.Approved("p4", "strain0/pair:A+B4", 400))
        return ask.Reply("It would cost 400." if request.preview else "Ordered.")

    async with dashboard(simulated.run, send=engine) as user:
        await user.press("a")
        await user.sees("Proposal p4", "Grow culture 4", "400, leaving 248,400", "D_param -30%, D_pred -60%")
        await user.sees("k7 to 25%", "strain2/pair:A+B0 → strain2/pair:A+B1", "runner-up strain0/pair:A+B5")
        await user.press("enter", "y")
        priced.set()
        await user.sees("It would cost 400.")
        await user.press("enter", "enter")
        assert user.sent == [ask.Approve("p4", preview=True)]
        await user.press("y", "y")
        await user.sees("committed 400")
    assert user.sent[1:] == [ask.Approve("p4")]


async def test_a_review_holds_on_to_the_proposal_that_it_showed(dashboard, simulated):
    first = simulated.propose()
    async with dashboard(simulated.run, send=refuse) as user:
        await user.press("a", "down")
        simulated.add(ev.Rejected("p4", first["experiment"], ""))
        simulated.propose()
        await user.refresh()
        await user.sees("p4 is no longer waiting")
        await user.press("enter")
        await user.sees("That will [b]not do.", "Proposal p5")
    assert user.sent == [ask.Approve("p4", "strain0/pair:A+B5", preview=True)]


async def test_any_of_40000_experiments_can_be_ordered_instead(dashboard, tmp_path):
    staged = StagedRun(tmp_path / "run", menu=40_000)
    staged.fit()
    staged.propose()
    async with dashboard(staged.run) as user:
        await user.press("a", "o")
        await user.sees("40,000 of 40,000")
        await user.type("b7 STRAIN3999")
        await user.sees("1 of 40,000", "Grow culture 39997")
        await user.type("@1,4")
        await user.sees("with these sampling times")
        await user.press(*["backspace"] * 4, "enter")
        await user.sees("Order strain3999/pair:A+B7?", "Done.")
    assert user.sent == [ask.Approve("p1", "strain3999/pair:A+B7", preview=True)]


async def test_a_batch_is_reviewed_in_turn_and_a_rejection_can_be_undone(dashboard, lab):
    lab.propose()
    second = lab.propose()

    def engine(request):
        if isinstance(request, ask.Reject):
            lab.add(ev.Rejected("p5", second["experiment"], request.reason))
        return ask.Reply(type(request).__name__)

    async with dashboard(lab.run, send=engine) as user:
        await user.press("a", "n")
        await user.sees("Proposal p5 (2 of 2)")
        await user.press("r")
        await user.type("no antibody")
        await user.press("enter")
        await user.sees("Proposal p4 ─")
        await user.press("escape", "u")
        await user.sees("no antibody")
        await user.press("enter")
        await user.sees("Restore")
    assert user.sent == [ask.Reject("p5", "no antibody"), ask.Restore(second["experiment"])]


async def test_switching_approval_off_asks_first_if_that_spends(dashboard, simulated):
    simulated.propose()
    async with dashboard(simulated.run) as user:
        await user.press("A")
        await user.sees("is then bought for 400")
        assert user.sent == []
        await user.press("y")
        await user.sees("Done.")
    assert user.sent == [ask.Set({"approve": False})]


async def test_help_and_palette_come_from_the_table_of_keys(dashboard, simulated):
    simulated.propose()
    async with dashboard(simulated.run, (100, 60)) as user:
        await user.press("question_mark")
        await user.sees(*(action.help for action in ACTIONS))
        await user.press("escape", "ctrl+p")
        await user.sees("Let the cores go idle")
        assert "Hand in" not in user.screen  # not with a simulated lab
        await user.type("pause")
        await user.pilot.pause(0.5)
        await user.press("enter")
        await user.sees("Pausing")
    assert user.sent == [ask.Pause()]


async def test_tabs_and_hints_can_be_clicked(dashboard, simulated):
    async with dashboard(simulated.run) as user:
        await user.sees("? help")
        lines = user.screen.splitlines()
        await user.pilot.click(offset=(lines[2].index("Curves"), 2))
        await user.sees("A (measured) in first")
        await user.pilot.click(offset=(lines[-1].index("horizon"), 23))
        await user.sees("Change the horizon")


def test_the_manual_has_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "dashboard.md").read_text()
    names = [key_name(action.key) for action in ACTIONS]
    assert [name for name in names if (name if "+" in name else f"`{name}`") not in manual] == []


async def test_a_reading_is_ruled_on_by_its_data_set_observable_and_time(dashboard, lab):
    async with dashboard(lab.run) as user:
        await user.press("S")
        await user.sees("Rule on a reading")
        for typed in ("first.csv", "A", "2.5"):
            await user.type(typed)
            await user.press("tab")
        await user.press("enter")
        await user.sees("Done.")
    assert user.sent == [ask.Rule("first.csv", "A", "2.5", "drop")]
