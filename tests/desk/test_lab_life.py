import json
import shutil
from contextlib import ExitStack, suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.link import protocol as asks
from engine.loop.rounds import situation_of
from engine.record import events as ev

A, B, C, BLOT = "wild_type/product", "low_substrate/product", "inhibitor/product", "wild_type/blot"
OTHER = "time,P\n1,0.6\n2,1.1\n"


def ids(state):
    return [proposal.id for proposal in state.proposals]


def test_a_batch_is_decided_one_by_one_and_its_results_come_in_any_order(office):
    office.propose(A, B, C)
    office.ask(asks.Approve("p2"))
    office.ask(asks.Approve("p1"))
    assert (office.state.spent, office.state.committed, office.state.left) == (0, 250, 750)
    assert (office.path / "orders/p2/result.csv").is_file()
    office.submit(A)
    assert ids(office.state) == ["p3"]
    office.fit()
    situation = situation_of(office.state)
    assert (situation.bought, situation.pending, situation.left, situation.count) == ((A,), (C, B), 500, 1)
    office.submit("p2", OTHER)
    office.submit(C, "time,P\n7,3\n")  # without approval, and at another time than was proposed
    assert office.values() == {B: [0.6, 1.1], A: [0.5, 0.9], C: [3]}
    assert (office.state.spent, office.state.committed, ids(office.state)) == (500, 0, [])


def test_stale_and_repeated_decisions_are_refused(office):
    office.propose(A, B, C)
    office.ask(asks.Approve("p1"))
    office.ask(asks.Reject("p2", "no [b]stock"))
    assert "No longer proposed: p3." in office.submit(BLOT).warnings
    before = len(office.state.events)
    for proposal, fate in {
        "p1": "already been approved",
        "p2": "rejected",
        "p3": "stale",
        "p9": "not exist",
    }.items():
        for request in (asks.Approve(proposal), asks.Reject(proposal)):
            with pytest.raises(InputError, match=fate):
                office.ask(request)
    assert len(office.state.events) == before
    assert situation_of(office.state).excluded == {B}
    office.ask(asks.Restore(B))
    assert not situation_of(office.state).excluded


def test_another_experiment_is_picked_only_if_it_can_be_bought(office):
    office.submit(C, cost=450)
    office.propose(A, B)
    for pick, cause in {
        C: "as often",
        B: "proposed as p2",
        "binding": "550 is left",
        "wild_type/draws": "times",
    }.items():
        with pytest.raises(InputError, match=cause):
            office.ask(asks.Approve("p1", pick))
    assert "would cost 410" in office.ask(asks.Approve("p1", "strain/product", preview=True)).message
    office.ask(asks.Approve("p1", "strain/product"))
    assert (office.state.left, ids(office.state)) == (140, [])  # p2 no longer fits


def test_a_set_up_price_is_charged_once_whichever_order_comes_first(office):
    office.ask(asks.Budget(440))
    office.propose("strain/product", "strain/blot")
    assert office.ask(asks.Approve("p2")).warnings[0].startswith("It was proposed at 30")
    assert ids(office.state) == ["p1"]
    office.ask(asks.Approve("p1"))
    assert [order.cost for order in office.state.pending] == [330, 110]


def test_a_rejection_passes_its_set_up_price_on(office):
    office.propose("strain/product", "strain/blot")
    office.ask(asks.Reject("p1"))
    assert [proposal.price for proposal in office.state.proposals] == [330]


def test_the_same_result_counts_once_and_other_numbers_need_a_correction(office):
    office.submit(A)
    assert "already recorded" in office.submit(A, "P;Time\n0,9;2\n0,5;1\n").message
    for change in ({"text": OTHER}, {"cost": 7}):
        with pytest.raises(InputError, match="--correct"):
            office.submit(A, **change)
    office.fit()
    office.submit(A, OTHER, correct=True)
    assert (office.values(), office.state.spent, office.state.task) == ({A: [0.6, 1.1]}, 100, "fit")
    assert {file.read_text() for file in (office.path / "originals").iterdir()} == {
        OTHER,
        "time,P\n1,0.5\n2,0.9\n",
    }
    with pytest.raises(InputError, match="no result"):
        office.submit(B, correct=True)


def test_a_true_repeat_is_a_new_result(office):
    office.submit(BLOT)
    office.propose(BLOT)
    office.ask(asks.Approve("p1"))
    office.submit(BLOT)
    assert (office.state.spent, len(office.state.pending)) == (20, 1)
    office.submit(BLOT, OTHER)
    assert list(office.values()) == [f"{BLOT}#1", f"{BLOT}#2"]
    with pytest.raises(InputError, match="several results"):
        office.submit(BLOT, correct=True)
    office.submit(f"{BLOT}#1", "time,P\n1,2\n", correct=True)
    assert (office.values()[f"{BLOT}#1"], office.state.spent) == ([2], 40)
    with pytest.raises(InputError, match="--correct"):
        office.submit(BLOT, "time,P\n1,3\n")


def test_numbers_that_were_corrected_do_not_come_back_as_a_repeat(office):
    office.submit(BLOT)
    office.submit(BLOT, OTHER, correct=True)
    with pytest.raises(InputError, match="--correct"):
        office.submit(BLOT)


def test_chosen_times_may_be_left_off_the_id(office):
    office.propose("wild_type/draws@1,3")
    office.ask(asks.Approve("p1"))
    office.submit("wild_type/draws")
    assert ([result.experiment for result in office.state.results], office.state.pending) == (
        ["wild_type/draws@1,3"],
        [],
    )


@pytest.mark.parametrize("text", ["time,S,M\n1,2,3\n", "time,P\n", "time,P\n1,high\n", ""])
def test_a_refused_file_or_a_preview_changes_nothing(office, text):
    before = sorted(office.path.rglob("*")), len(office.state.events)
    with pytest.raises(InputError, match=f"{office.path.name}-0.csv"):
        office.submit(A, text)
    assert "1 missing, 1 censored" in office.submit(A, "time,P\n1,NA\n2,<0.1\n", preview=True).message
    assert before == (sorted(office.path.rglob("*")), len(office.state.events))


@pytest.mark.parametrize("cost, again, spent", [(None, True, 100), (0, True, 0), (40, False, 40)])
def test_a_failed_order(office, cost, again, spent):
    office.propose(A)
    office.ask(asks.Approve("p1"))
    office.ask(asks.Fail(A, cost, again))
    situation = situation_of(office.state)
    assert (office.state.spent, situation.left, situation.bought, situation.pending) == (
        spent,
        1000 - spent,
        (),
        (),
    )
    assert (A in situation.excluded, office.state.task) == (not again, "design")
    with pytest.raises(InputError, match="not on order"):
        office.ask(asks.Fail(A))


@pytest.mark.parametrize("refund", [False, True])
def test_a_retraction_can_be_undone_without_paying_twice(office, refund):
    office.submit(A)
    office.propose(B)
    office.ask(asks.Retract(A, refund))
    assert (office.values(), office.state.spent, ids(office.state)) == ({}, 0 if refund else 100, [])
    assert office.state.task == "fit"
    office.submit(A)
    assert (len(office.values()), office.state.spent) == (1, 100)


def test_an_overrun_is_recorded_and_more_budget_reopens_the_run(office):
    office.propose(A, B)
    assert "overrun by 200" in office.submit(A, cost=1200).warnings[0]
    assert (office.state.spent, ids(office.state)) == (1200, [])
    office.propose()
    office.held.record(ev.Ended(stopped=False))
    with pytest.raises(InputError, match="already spent"):
        office.ask(asks.Budget(900))
    office.ask(asks.Budget(500, add=True))
    assert (office.state.left, office.state.phase) == (300, "designing")


def test_a_new_price_withdraws_only_its_proposal_and_spares_orders(office):
    office.propose(A, B, C)
    office.ask(asks.Approve("p1"))
    office.ask(asks.Price(A, 1))
    office.ask(asks.Price(B, 12.5))
    assert ids(office.state) == ["p3"]
    office.submit(A)
    office.submit(B, OTHER)
    assert office.state.spent == 112.5


def test_a_late_result_reopens_a_stopped_run_only_for_a_fit(office):
    office.propose(A, B)
    office.ask(asks.Approve("p1"))
    office.ask(asks.Stop())
    office.held.record(ev.Ended(stopped=True))
    office.submit(A)
    office.fit()
    assert (office.state.task, office.state.stopping) == ("end", True)


def amended(office, tmp_path, *edits):
    folder = shutil.copytree(office.campaign_file.parent, tmp_path / "edited")
    for old, new in edits:
        [file] = [file for file in folder.iterdir() if old in file.read_text()]
        file.write_text(file.read_text().replace(old, new))
    return asks.Amend(str(folder / "campaign.toml"))


def test_an_amendment_adds_an_assay_with_its_own_unknown(office, tmp_path):
    office.submit(B)
    office.ask(asks.Budget(1100))
    office.ask(asks.Price(A, 1))
    office.ask(asks.Price("binding", 2))
    office.fit()
    assay = '[observables]\nlight = { formula = "gain * M" }\n'
    assay += '[assays]\nglow = { price = 7, observe = ["light"], times = [1] }'
    edits = (
        ("[assays]", assay),
        ("[noise]", "gain = { bounds = [1, 9] }\n[noise]"),
        ("price = 100", "price = 90"),
    )
    office.ask(amended(office, tmp_path, *edits))
    shutil.rmtree(tmp_path / "edited")
    assert (office.state.budget, office.state.prices, office.state.warm) == (1100, {"binding": 2}, False)
    office.submit("wild_type/glow", "time,light\n1,4\n")
    assert (office.values(), office.state.spent) == ({B: [0.5, 0.9], "wild_type/glow": [4]}, 157)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("S = 1 }", "S = 2 }", "changes the protocol"),
        ("absolute = 0.05", "absolute = 0.5", "changes the protocol, observables or noise"),
        ("low_substrate =", "starved =", f"drops {B}"),
    ],
)
def test_an_amendment_may_not_change_what_the_data_mean(office, tmp_path, old, new, cause):
    office.submit(B)
    with pytest.raises(InputError, match=cause):
        office.ask(amended(office, tmp_path, (old, new)))
    assert office.state.campaign == "campaign"


@pytest.mark.parametrize(
    "edit", [("k2 * M", "k2 * M * M"), ("S = 10", "S = 11"), ("vmax = { bounds = [0.01, 100] }", "")]
)
def test_an_amendment_may_change_the_model_and_keeps_the_books(office, tmp_path, edit):
    office.submit(B)
    office.fit()
    spent = office.state.spent
    office.ask(amended(office, tmp_path, edit))
    assert (office.values(), office.state.spent, office.state.warm) == ({B: [0.5, 0.9]}, spent, False)
    assert office.state.model_changes == {1: "changed the model"}


experiments = st.sampled_from([A, B, BLOT, "strain/product", "strain/blot"])
proposals = st.sampled_from(["p1", "p2", "p3", "p4"])
steps = st.one_of(
    st.tuples(st.just("propose"), experiments),
    st.tuples(st.just("submit"), experiments),
    st.builds(asks.Approve, proposals, st.none() | experiments),
    st.builds(asks.Reject, proposals),
    st.builds(asks.Fail, experiments, st.sampled_from([None, 0])),
    st.builds(asks.Retract, experiments, st.booleans()),
    st.builds(asks.Price, experiments, st.sampled_from([0.1, 0.2, 333.3, 900])),
    st.builds(asks.Budget, st.sampled_from([0.3, 500, 1000])),
)


@settings(max_examples=25)
@given(st.lists(steps, min_size=8, max_size=25))
def test_the_books_always_balance_and_no_approval_overspends(open_office, happenings):
    with ExitStack() as stack:
        office = open_office(stack)
        state = office.state
        for step in happenings:
            with suppress(InputError):
                if isinstance(step, tuple):
                    getattr(office, step[0])(step[1])
                else:
                    office.ask(step)
                assert state.left >= 0 or not isinstance(step, asks.Approve)
            assert Decimal(str(state.spent)) == sum(
                Decimal(str(purchase.cost)) for purchase in state.purchases if purchase.status != "pending"
            )
        assert len({result.name for result in state.results}) == len(state.results)
        assert office.held.run.state() == state


def test_the_result_file_follows_the_books_and_is_strict_json(office):
    office.propose("wild_type/product")
    office.ask(asks.Approve("p1"))
    office.ask(asks.Fail("p1"))
    result = json.loads((office.path / "result.json").read_text())
    assert (result["spent"], result["estimate"]) == (100, {"k": [None, None]})
