"""[models] in a campaign file."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import edentui
from engine.errors import InputError
from engine.problem.campaign import load_campaign, load_saved, save_campaign

PETAB = Path(__file__).parents[1] / "petab" / "cases" / "new-dose"


def unknowns(campaign):
    return {name: [each.name for each in problem.unknowns] for name, problem in campaign.problems.items()}


def test_an_unknown_belongs_to_the_models_that_have_its_symbol_or_use_it(bench):
    edits = (
        ("absolute = 0.1", 'absolute = "sigma"'),
        ('A = "B"', 'A = "gain * B"'),
        ("[parameters]", "[parameters]\nsigma = { bounds = [0.01, 1] }\ngain = { bounds = [0.5, 2] }"),
        ("budget", 'targets = ["rest", "q"]\nbudget'),
    )
    campaign = load_campaign(bench.write(*edits))
    expected = {"first": ["sigma", "k"], "plateau": ["sigma", "k", "rest"], "second": ["sigma", "gain", "q"]}
    assert unknowns(campaign) == expected
    assert [problem.targets for problem in campaign.problems.values()] == [("k",), ("rest",), ("q",)]
    save_campaign(campaign, bench.folder / "copy")
    assert unknowns(load_saved(bench.folder / "copy")) == expected


def test_a_chain_can_be_the_rival_of_an_ode(bench):
    (bench.folder / "chain.csv").write_text("from,to,rate\nup,down,k\n")
    own = 'start_state = "up", observables.A = "2 * up", perturbations.high = {}'
    chain = f'chain = {{ file = "chain.csv", {own} }}'
    file = bench.write(("[parameters]", f"{chain}\n[parameters]"))
    ours, theirs = (edentui.load_likelihood(file, model=name).nllh([0.7]) for name in ("chain", "first"))
    assert ours == pytest.approx(theirs, rel=1e-5)
    with pytest.raises(InputError, match="has rival models"):
        edentui.load_likelihood(file)


def test_a_petab_problems_measurements_are_every_rivals_data(tmp_path):
    folder = shutil.copytree(PETAB, tmp_path / "petab")
    (folder / "rivals.toml").write_text('[models]\npublished = "problem.yaml"\ncopy = "model.xml"\n')
    alone = edentui.load_likelihood(folder / "problem.yaml")
    values = np.array(alone.bounds).mean(axis=1)
    for name in ("published", "copy"):
        rival = edentui.load_likelihood(folder / "rivals.toml", model=name)
        assert (rival.names, rival.nllh(values)) == (alone.names, pytest.approx(alone.nllh(values)))
    (folder / "other.ant").write_text("Z = 1; Z' = -Z")
    (folder / "rivals.toml").write_text('[models]\npublished = "problem.yaml"\nother = "other.ant"\n')
    with pytest.raises(InputError, match=r"'other'.*which this model lacks"):
        load_campaign(folder / "rivals.toml")


def test_the_truth_may_be_none_of_the_rivals(bench):
    (bench.folder / "hidden.ant").write_text("A = 2; k = 1; n = 1; A' = -k * A^n")
    lab = '[simulated_lab]\nmodel = "hidden.ant"\ntruth = { k = 1, n = 3 }\n[noise]'
    campaign = load_campaign(bench.write(("[noise]", lab)))
    assert list(campaign.problems) == ["first", "plateau", "second"]
    assert campaign.simulated.truth == {"k": 1, "n": 3}


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("budget", 'model = "first.ant"\nbudget', "'model' cannot go with 'models'"),
        ("budget", "decide_at = 1\nbudget", "decide_at: should be less than 1"),
        ("budget", 'aim = "models"\nbudget', "aim: should be"),
        ("[noise]", '[noise]\naim = "model"', "belongs at the top"),
        ('"first.ant" }', '"first.ant", weight = 0 }', "models.plateau.weight: should be more than 0"),
        ('"first.ant" }', '"frist.ant" }', "with the model 'plateau'.*frist.ant"),
        ("{ rest = 0 }", "{ rset = 0 }", "with the model 'first', known.rset"),
        ("q = { bounds", "qq = { bounds", "parameters.qq: 'qq' is not in any of the models"),
        (', observables = { A = "B" }', "", "with the model 'second', .*'A' is not a symbol"),
        ("perturbations.high", "perturbations.hihg", "hihg.*no price"),
        ("{ set = { B = 8 } }", "{ set = { B = 8 }, price = 1 }", "differ in the experiment 'high/start'"),
        ("[noise]", "[simulated_lab]\n[noise]", "which of first, plateau, second is true"),
        ("[noise]", '[simulated_lab]\nmodel = "frist"\n[noise]', "Did you mean 'first'"),
        (
            "[noise]",
            '[simulated_lab]\nmodel = "first"\ntruth = { k = 1, rest = 0.5 }\n[noise]',
            "'rest' is not",
        ),
        ("budget", 'targets = ["z"]\nbudget', "'z' is not an unknown of any model"),
    ],
)
def test_a_fault_is_refused_with_its_cause(bench, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_campaign(bench.write((old, new)))
