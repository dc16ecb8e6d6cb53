"""Campaigns with rivals: what is bought, when they end, and changing the models under way."""

import numpy as np
import pytest

from benchmarks.rounds import Player
from engine.desk.begin import begin
from engine.desk.evidence import Evidence
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.errors import InputError
from engine.link.protocol import Amend, Reject
from engine.problem.campaign import load_campaign
from engine.record.result import result_of
from engine.record.run import RunDirectory

QUICK = {"seed": 1, "workers": 1, "version_space": 200, "walks": 50}
SOLE = """budget = 100
model = "first.ant"
[known]
rest = 0
[parameters]
k = { bounds = [0.1, 10] }
[noise]
absolute = 0.1
[perturbations]
wild_type = { price = 0 }
high = { price = 5, setup_price = 7, set = { A = 8 } }
[assays]
start = { price = 10, observe = ["A"], times = [0], repeat = 3 }
course = { price = 10, observe = ["A"], times = [0.2, 1, 3, 9], repeat = 3 }
"""
SECOND = (
    'second = { file = "second.ant", observables = { A = "B" }, perturbations.high = { set = { B = 8 } } }'
)
WITH_A_RIVAL = (
    ('model = "first.ant"', f'[models]\nfirst = "first.ant"\n{SECOND}'),
    ("[noise]", "q = { bounds = [0.05, 5] }\n[noise]"),
)


def with_lab(lab):
    return "[predictions.late]", f"[simulated_lab]\n{lab}\n[predictions.late]"


def test_the_search_buys_what_tells_the_models_apart_and_ends_at_the_verdict(bench):
    file = bench.write(
        ("budget", 'aim = "model"\nbudget'), with_lab('model = "second"\ntruth = { q = 0.9, k = 1 }')
    )
    player = Player(begin(bench.folder / "run", load_campaign(file), QUICK, simulated=True))
    player.play_until(lambda state: state.ended)
    state = player.run.state()
    result, [option] = result_of(player.run, state), player.run.advice(state.searches[0].advice)["chosen"]
    assert result["spent"] <= 25 and all("course" in each["id"] for each in result["experiments"])
    assert (result["decision"]["state"], result["decision"]["model"]) == ("settled", "second")
    assert result["scores"]["d_param"] < 0.01
    assert option["gain_models"] > 0.3
    assert {name: band[1][0] for name, band in option["contrasts"][0]["bands"].items()} == dict.fromkeys(
        ["first", "plateau", "second"], 8 if "high" in option["experiment"] else 2
    )


def test_models_with_nothing_to_learn_are_still_told_apart(bench):
    text = """budget = 50
    [models]
    slow = { file = "first.ant", known = { k = 1 } }
    fast = { file = "first.ant", known = { k = 2 } }
    [noise]
    absolute = 0.05
    [assays]
    start = { price = 1, observe = ["A"], times = [0] }
    middle = { price = 10, observe = ["A"], times = [0.7] }"""
    with bench.start(text=text) as study:
        proposal = study.ask()
        assert proposal.experiment == "wild_type/middle"
        study.tell(proposal, {"time": [0.7], "A": [1.0]})
        assert study.ask() is None and study.result()["decision"]["model"] == "slow"


def test_no_point_is_repeated_until_the_fit_can_be_tested(bench):
    assays = (f't{t} = {{ price = 1, observe = ["A"], times = [{t}], repeat = 9 }}' for t in (1, 2, 3))
    text = SOLE.partition("[perturbations]")[0] + "[assays]\n" + "\n".join(assays)
    with bench.start(('model = "first.ant"', '[models]\nfirst = "first.ant"'), text=text) as study:
        study.tell("wild_type/t1", {"time": [1], "A": [0.74]})
        assert study.ask().experiment == "wild_type/t2"


def test_a_constraint_holds_for_every_live_model(bench):
    """From 8, a first-order decay is above a third of that at time 0.5, and a second-order one below."""
    limit = '[constraints]\nleft = { holds = "time > 0.5 || A > dose / 3", risk = 0.02 }\n[noise]'
    text = bench.write(("[noise]", limit)).read_text()
    text = text.replace("{ A = 8 }", "{ A = 8, dose = 8 }").replace("{ B = 8 }", "{ B = 8, dose = 8 }")
    with bench.start(text=text + "[known]\ndose = 2\n") as study:
        assert study.result()["decision"]["model"] != "second"
        assert study.ask().experiment == "wild_type/course"


def test_settings_are_tuned_to_tell_the_models_apart(bench):
    edits = (
        ("budget", 'aim = "model"\nbudget'),
        ("set = { A = 8 }", 'set = { A = "dose" }, vary.dose = { bounds = [0.5, 3] }'),
        ("{ B = 8 }", '{ B = "dose" }'),
        ("times = [0.2, 1, 3, 9]", "times = { start = 0, stop = 6 }, choose_times = 2"),
    )
    with bench.start(*edits) as study:
        proposal = study.ask()
        assert "course" in proposal.experiment and proposal.gain_models > 0.15
        times = proposal.settings["times"]
        study.tell(proposal, {"time": times, "A": 2 * np.exp(-np.array(times))})
        assert len(study.result()["models"]) == 3


def test_a_model_is_added_and_dropped_with_everything_kept(bench):
    with bench.start(text=SOLE, batch=2) as study:
        run, times = RunDirectory(study.directory), np.array([0.2, 1, 3, 9])
        study.tell("high/course", {"time": times, "A": 8 / (1 + 8 * 0.5 * times)})
        assert study.result()["misfits"]
        unwanted = study.proposals()[0]
        with hold(run) as held:
            handle(held, Reject(unwanted.id, "no time"))
        order = study.ask()
        before = run.state()
        assert "added the model second" in study.amend(bench.write(*WITH_A_RIVAL, text=SOLE))
        result, after = study.result(), run.state()
        assert (result["decision"]["state"], result["decision"]["model"]) == ("settled", "second")
        assert result["estimate"] == {"q": pytest.approx(0.5, rel=0.1)}
        books = [(s.spent, s.committed, s.paid_for, s.excluded, len(s.results)) for s in (before, after)]
        assert books[0] == books[1] and [each.id for each in study.pending] == [order.id]
        assert after.model_changes == {len(before.fits): "added the model second"}

        alone = (
            *WITH_A_RIVAL,
            ('first = "first.ant"\n', ""),
            ("rest = 0\n", ""),
            ("k = { bounds = [0.1, 10] }\n", ""),
        )
        assert "dropped the model first" in study.amend(bench.write(*alone, text=SOLE))
        assert list(study.result()["models"]) == ["second"]
        assert study.export(bench.folder / "petab").exists()


def test_a_model_that_cannot_read_a_result_in_hand_is_refused(bench):
    with bench.start(text=SOLE) as study:
        study.tell("high/course", {"time": [1, 3], "A": [3, 0.4], "rest": [0.1, 0.2]})
        with pytest.raises(InputError, match="rest"):
            study.amend(bench.write(*WITH_A_RIVAL, text=SOLE))
        assert len(RunDirectory(study.directory).state().fingerprints) == 1


@pytest.mark.parametrize("dose", ["set = { A = 16 }", "steps = [{ at = 1, set = { A = 8 } }]"])
def test_an_edit_of_the_model_does_not_hide_a_new_dose_for_a_result_in_hand(bench, dose):
    with bench.start(text=SOLE) as study:
        study.tell("high/course", {"time": [1, 3], "A": [3, 0.4]})
        (bench.folder / "first.ant").write_text("A = A0; A0 = 2; k = 1; rest = 0; A' = k * (rest - A^2)")
        with pytest.raises(InputError, match="changes the amounts or times of 'high' in high/course"):
            study.amend(bench.write(("set = { A = 8 }", dose), text=SOLE))
        assert "changed the model" in study.amend(
            bench.write(("set = { A = 8 }", "scale = { A0 = 4 }"), text=SOLE)
        )


def test_a_rivals_own_perturbation_does_not_hide_a_new_shared_dose(bench):
    with bench.start(*WITH_A_RIVAL, text=SOLE) as study:
        study.tell("high/course", {"time": [1, 3], "A": [3, 0.4]})
        with pytest.raises(InputError, match="changes the amounts or times of 'high'"):
            study.amend(bench.write(*WITH_A_RIVAL, ("A = 8", "A = 16"), text=SOLE))
        own = bench.write(*WITH_A_RIVAL, ("B = 8", "B = 4"), text=SOLE)
        assert "changed the model second" in study.amend(own)


def test_a_result_that_one_model_cannot_read_is_refused(bench):
    with bench.start(*WITH_A_RIVAL, text=SOLE) as study, pytest.raises(InputError, match=r"'second'.*rest"):
        study.tell("high/course", {"time": [1, 3], "A": [3, 0.4], "rest": [0.1, 0.2]})


def test_the_simulated_lab_plays_on_as_it_was_when_its_model_is_edited(bench):
    text = SOLE + '[simulated_lab]\ntruth = { k = 1 }\nstart = [{ assay = "course", perturbation = "high" }]'
    run = begin(bench.folder / "run", load_campaign(bench.write(text=text)), QUICK, simulated=True)

    def readings():
        state = run.state()
        evidence = Evidence(run, state)
        bought = evidence.lab.run(evidence.lab.problem.experiments["high/course"], 0)
        return evidence.given[0].measured[0].values.tolist(), bought.value.tolist()

    before = readings()
    (bench.folder / "first.ant").write_text("A = 2; k = 1; rest = 0; A' = k * (rest - A^2)")
    with hold(run) as held:
        assert "goes on playing" in handle(held, Amend(str(bench.write(text=text)))).message
        with pytest.raises(InputError, match=r"changes \[simulated_lab\]"):
            handle(held, Amend(str(bench.write(("k = 1 }", "k = 2 }"), text=text))))
    assert readings() == before
    Player(run).play_until(lambda state: state.round == 1)
    assert run.state().fits[-1].misfits
