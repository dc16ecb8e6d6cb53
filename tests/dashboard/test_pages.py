import re

import numpy as np
import pytest

from benchmarks.staged_run import StagedRun, tree
from engine.link.protocol import Reply
from engine.record import curves
from engine.record import events as ev
from engine.record.journal import JOURNAL

HOSTILE = "[/b][@click=app.quit]x\x1b[2J"
SHOWN = "[/b][@click=app.quit]x\\x1b[2J"


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_every_page_shows_its_figures(dashboard, simulated, size):
    simulated.propose()
    async with dashboard(simulated.run, size) as user:
        await user.sees(
            "AWAITING APPROVAL", "round 3", "spent 1,200", "left 248,800", "horizon 3", "q detach"
        )
        await user.sees("D_param against the truth", "members 0.512  estimate 0.256", "members 4.61")
        await user.press("2")
        await user.sees("2,000 of 2,000", "per second 4,000", "nodes 731", "depth 3", "20%")
        await user.sees("thread 2 best 99.25", "members 500 of 500", "acceptance 37%")
        assert re.search(r"strain0/pair:A\+B0 +400 +1,000 .*20% +5%", user.screen)
        await user.press("3")
        await user.sees("No misfit")
        assert re.search(r"k45 +45 +22.5 +90 +90% .*\n.k44", user.screen)
        await user.press("4")
        await user.sees("A (measured) in first", "● data", "▼ at most")
        await user.press("right", "down")
        await user.sees("B (hidden state) in first")
        await user.press("left", "down", "l")
        await user.sees("A (prediction) in overexpressed", "l for linear")
        await user.press("5")
        await user.sees("Expected: D_param -30%, D_pred -60%", "Seen in round 3: D_param -20%")
        await user.press("6")
        await user.sees("Proposed p4", "Fitted round 3")


@pytest.mark.parametrize("size", [(80, 24), (20, 6)])
async def test_a_run_with_nothing_in_it_yet_opens_on_every_page(dashboard, tmp_path, size):
    async with dashboard(StagedRun(tmp_path / "new").run, size) as user:
        await user.press(*"23456", "down", "enter", "1")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("The curve starts", "No search yet")


async def test_a_real_lab_says_that_its_curves_are_a_spread(dashboard, lab):
    async with dashboard(lab.run) as user:
        await user.sees("no truth known", "version space's spread", "spread 0.512", "spread 2.56")
        assert "against the truth" not in user.screen


async def test_the_tree_opens_on_the_best_sequence_and_stays_open_as_it_grows(dashboard, simulated):
    async with dashboard(simulated.run) as user:
        await user.press("2", "down", "enter")
        await user.sees("▾ strain0/pair:A+B1", "  ▾ strain1/pair:A+B0", "        strain2/pair:A+B0")
        await user.sees("if A at 5 is low (40%)", "if A at 5 is high (60%)", "D_param left")
        grown = tree(3000)
        grown["leaders"].reverse()
        user.play_engine("designing", {"phase": "searching", "fraction": 0.75, "tree": grown})
        await user.refresh()
        await user.sees("▾ strain0/pair:A+B1", "3,000 of", "75%")
        await user.press("left")
        await user.sees("▸ strain0/pair:A+B1")


async def test_walks_per_second_come_from_the_live_counts(dashboard, simulated, monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr("edentui.dashboard.view.time", clock := Clock())
    async with dashboard(simulated.run) as user:
        await user.press("2")
        for clock.now, walks in [(100.0, 400), (102.0, 1000)]:
            user.play_engine("designing", {"phase": "searching", "fraction": 0.5, "tree": tree(walks)})
            await user.refresh()
        await user.sees("per second 300")


async def test_each_way_of_not_running_looks_different(dashboard, simulated):
    async with dashboard(simulated.run) as user:
        await user.sees("INTERRUPTED", "The engine is gone", "p resume")
        simulated.add(ev.Paused())
        await user.sees("PAUSED", "the cores are idle", "p resume")  # found by the timer
        user.play_engine("designing", host="node7")
        await user.refresh()
        await user.sees("DISCONNECTED", "designing under an engine on node7")
        await user.press("p")
        await user.sees("cannot be steered from here")
        user.live = {}
        simulated.add(ev.Resumed(), ev.Failed("No space left."))
        await user.refresh()
        await user.sees("FAILED", "No space left.")
        simulated.add(ev.Resumed(), ev.Ended(stopped=False))
        await user.refresh()
        await user.sees("FINISHED", "result.json")
        assert "pause" not in user.screen and not user.sent


async def test_a_run_that_cannot_be_read_keeps_its_last_figures_until_it_can(dashboard, simulated):
    journal = simulated.run.path / JOURNAL
    async with dashboard(simulated.run) as user:
        journal.rename(journal.with_name("away"))
        await user.refresh()
        await user.sees("DISCONNECTED", "cannot be read", "spent 1,200")
        journal.with_name("away").rename(journal)
        await user.refresh()
        await user.sees("INTERRUPTED")


async def test_a_misfit_is_shown_wherever_the_intervals_are(dashboard, lab):
    lab.fit(misfits=[{"data_set": "first", "observable": "A", "sigmas": 6.14}])
    lab.propose()
    async with dashboard(lab.run) as user:
        await user.sees("MISFIT  'A' in 'first' is off by 6.1 times its noise", "widened for a misfit")
        await user.press("3")
        await user.sees("No parameters explain all the data", "widened for a misfit")
        await user.press("4")
        await user.sees("A (misfit) in first")
        await user.press("a")
        await user.sees("these gains are in doubt")


async def test_orders_in_flight_come_first_and_failures_keep_their_charge(dashboard, lab):
    lab.order()
    failed = lab.order()
    lab.add(ev.OrderFailed(failed["id"], failed["experiment"], 150, True, "the gel tore"))
    lab.add(ev.Proposed([], None, 0))
    async with dashboard(lab.run) as user:
        await user.press("5")
        await user.sees("AWAITING DATA", "spent 1,350  committed 400", "1 order in the lab", "orders/p4")
        assert re.search(r"B4 +in lab +400 .*\n.*B5 +failed +150", user.screen)
        await user.press("down")
        await user.sees("Note: the gel tore")


async def test_lanes_of_a_gel_and_steady_states_are_drawn(dashboard, lab):
    def curve(lane, times):
        bands = np.outer([1, 2, 3], np.ones(len(times)))
        readings = np.array([[np.inf], [2.5], [0]])
        return curves.Curve("gel", "measured", lane, "blot", np.array(times), bands, bands, readings)

    lab.curves = lab.run.store_arrays(curves.to_arrays([curve("low", [np.inf]), curve("high", [0, 9.0])]))
    lab.fit()
    async with dashboard(lab.run) as user:
        await user.press("4")
        await user.sees("blot, low (measured) in gel", "─ steady state")
        assert re.search(r"2\.5┤.*●", user.screen)
        await user.press("right", "down")
        await user.sees("blot, high (measured)", "time, then the steady state")
        assert re.search(r"2\.5┤.*●", user.screen)


async def test_names_reasons_and_notes_stay_text(dashboard, tmp_path):
    staged = StagedRun(tmp_path / "run", simulated=False, title=HOSTILE)
    staged.add(ev.Received(HOSTILE, HOSTILE, None, 1, "", 1, note=HOSTILE))
    staged.fit(notes=[HOSTILE], misfits=[{"data_set": HOSTILE, "observable": "A", "sigmas": 9}])
    staged.propose(experiment=HOSTILE, description=HOSTILE, then=[HOSTILE], pins={HOSTILE: 0.5})
    async with dashboard(staged.run, (200, 50)) as user:
        user.answer = lambda request: Reply(f"said {HOSTILE}", [f"warned {HOSTILE}"])
        for keys, places in [
            ("1", ["EDEN+  {}", "review {}", "MISFIT  'A' in '{}'", "Received {}"]),
            ("3", ["│{}"]),
            ("5", ["1 {}", "Note: {}"]),
            ("c", ["{0}: {0}"]),
            ("escape a", ["proposed  {}", "What to do  {}", "{} to 50%", "Then        {}"]),
            ("enter", ["Order {}?", "said {}", "warned {}"]),
            ("y", ["Proposal p1", "said {}", "warned {}"]),
        ]:
            await user.press(*keys.split())
            await user.sees(*(place.format(SHOWN) for place in places))
            assert "\x1b" not in user.screen


async def test_a_long_list_scrolls_to_its_end_and_no_figure_is_cut(dashboard, lab):
    name = "a_strain_with_a_very_long_name_indeed/" + "and_more_" * 9 + ":A+B"
    lab.add(ev.Received(name, name, None, 12_345_678.25, "", 1))
    async with dashboard(lab.run) as user:
        await user.press("3", "end")
        await user.sees("k1 ")
        assert "k45" not in user.screen
        await user.press("5")
        await user.sees("OVERRUN", "done      12,345,678.25")
        assert re.search(r"4 a_strain\w+…\w+:A\+B +done", user.screen)
