"""The bundled campaigns and the generated networks."""

from collections import Counter

import numpy as np
import pytest

from benchmarks.networks import write_network
from campaigns import catalogue
from engine.errors import InputError
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.problem.families import with_settings
from engine.problem.results import read_result


def load(name):
    return load_campaign(catalogue.locate(name))


def test_a_users_own_file_comes_before_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pathway").mkdir()
    assert catalogue.locate("pathway").is_absolute()
    (tmp_path / "dream7").write_text("")
    assert catalogue.locate("dream7").resolve() == tmp_path / "dream7"
    with pytest.raises(InputError, match="Did you mean 'promoter'"):
        catalogue.locate("promotor")


def test_dream7_has_the_challenges_menu():
    campaign = load("dream7")
    problem = campaign.problem
    assert (len(problem.experiments), len(problem.targets), problem.budget) == (1077, 45, 10_000)
    expected = Counter({(1600, 2): 13})
    for perturbation, kinds in ((0, 1), (800, 9), (350, 9), (450, 9)):
        for assay, readings, choices in ((500, 9 * 26, 1), (1000, 9 * 51, 1), (400, 2 * 101, 36)):
            expected[perturbation + assay, readings] += kinds * choices
    found = [(each.price, sum(len(s.times) for s in each.series)) for each in problem.experiments.values()]
    assert Counter(found) == expected
    (start,) = SimulatedLab(campaign, 0).start_data()
    assert [each.series.times.tolist() for each in start.measured] == [[*range(0, 97, 6), 100]] * 9


@pytest.mark.parametrize(
    ("perturbation", "transcription", "decay", "translation"),
    [("wild_type", 1, 1, 5), ("delete6", 0, 1, 0), ("siRNA6", 1, 10, 5), ("weak_rbs6", 1, 1, 0.5)],
)
def test_dream7s_unregulated_gene_has_a_closed_form(write, perturbation, transcription, decay, translation):
    path = catalogue.locate("dream7")
    text = path.read_text().replace("absolute = 0.1\nrelative = 0.2", "absolute = 1e-12")
    campaign = load_campaign(write(text, path.with_name("model.ant").read_text()))
    readings = SimulatedLab(campaign, 0).run(
        campaign.problem.experiments[f"{perturbation}/fluorescence:p5+p6"], 0
    )
    slow, fast = np.exp(-0.1 * np.arange(101)), np.exp(-decay * np.arange(101.0))
    made = translation * transcription / decay * ((1 - slow) / 0.1 - (slow - fast) / (decay - 0.1))
    assert readings.value[readings.observable == "p6"] == pytest.approx(slow + made, rel=1e-6)


@pytest.mark.parametrize("name", catalogue.names())
def test_the_labs_results_read_back_as_a_real_labs_would(name):
    campaign = load(name)
    assert catalogue.titles()[name] == campaign.problem.title
    lab, menu = SimulatedLab(campaign, 0), list(campaign.problem.experiments.values())
    lab.check()
    for experiment in (menu[0], menu[-1]):
        placeholders = {setting.name: setting.placeholder for setting in experiment.free}
        for grid in (setting for setting in experiment.free if setting.kind == "times" and setting.values):
            placeholders["times"] = grid.values[: grid.size]
        experiment = with_settings(campaign.problem, experiment, placeholders)
        readings = lab.run(experiment, 0)
        assert read_result(campaign.problem, experiment, readings.to_table()) == readings


def test_a_generated_network_has_its_own_wiring_and_truth(tmp_path):
    first, again, other = (
        load_campaign(write_network(tmp_path / str(index), 6, seed)) for index, seed in enumerate((1, 1, 2))
    )
    assert len(first.problem.targets) == 30
    assert first.fingerprint == again.fingerprint
    assert first.simulated.truth != other.simulated.truth
    assert first.problem.model.rates != other.problem.model.rates
    SimulatedLab(first, 0).check()
