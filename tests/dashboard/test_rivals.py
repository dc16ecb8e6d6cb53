import shutil

import pytest
from click.testing import CliRunner

import edentui
from campaigns.catalogue import locate
from edentui.cli.report import report
from edentui.cli.status import status
from engine.record.run import RunDirectory


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It began with one model, took in a rival, and awaits approval."""
    folder = tmp_path_factory.mktemp("rivals")
    both = shutil.copytree(locate("adaptation").parent, folder / "files") / "campaign.toml"
    one = both.with_name("one.toml")
    lines = both.read_text().splitlines()
    one.write_text("\n".join(line for line in lines if not line.startswith(("feedforward", "k_signal"))))
    with edentui.load_campaign(one).start(
        folder / "run", seed=1, workers=1, version_space=200, walks=50
    ) as study:
        study.result()
        study.amend(both)
        study.proposals()
    return RunDirectory(folder / "run")


async def test_the_models_page_has_each_probability_now_and_by_round(run, dashboard):
    async with dashboard(run, (110, 40)) as operator:
        await operator.sees("MODEL OPEN", "models changed")
        await operator.press("8")
        shares = [f"{share:.3f}" for share in run.state().fits[-1].probabilities.values()]
        await operator.sees(
            "Probability of each model", "decided at 0.99", "is not settled", "k_act =", *shares
        )


async def test_the_curves_page_draws_the_rivals_together_and_each_alone(run, dashboard):
    async with dashboard(run, (110, 30)) as operator:
        await operator.press("4")
        await operator.sees("all models; press m", "⠒⠒ feedback", "⠒⠒ feedforward")
        await operator.press("m", "m")
        await operator.sees(f"{list(run.state().fits[-1].beliefs)[1]}; press m", "5-95%")


async def test_the_review_shows_what_each_rival_expects(run, dashboard):
    async with dashboard(run, (110, 42)) as operator:
        await operator.press("a")
        await operator.sees("doubt between models", "What each model expects of", "⠒⠒ feedforward")


def test_the_report_draws_why_the_proposal_is_next(run, tmp_path):
    done = CliRunner().invoke(report, [str(run.path), "--output", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text()
    assert done.exit_code == 0 and f"Why {run.state().proposals[0].experiment} is next" in page


def test_the_status_gives_each_model_and_what_it_expects(run):
    lines = CliRunner().invoke(status, [str(run.path)]).stdout.splitlines()
    assert {line.split()[1] for line in lines if line.startswith("Model ")} == {"feedback", "feedforward"}
    assert any(line.startswith("Rivals") and "feedforward" in line for line in lines)


async def test_the_search_page_says_why_a_verdict_grows_no_tree(tmp_path, dashboard):
    file = shutil.copytree(locate("adaptation").parent, tmp_path / "files") / "campaign.toml"
    file.write_text(f'aim = "model"\n{file.read_text()}')
    with edentui.load_campaign(file).start(tmp_path / "run", seed=1, workers=1, version_space=100) as study:
        study.proposals()
    async with dashboard(RunDirectory(tmp_path / "run"), (110, 40)) as operator:
        await operator.press("2")
        await operator.sees("no tree is grown")


async def test_a_campaign_with_one_model_has_no_such_page(simulated, dashboard):
    async with dashboard(simulated.run) as operator:
        await operator.press("8")
        await operator.sees("The campaign has no rival models.")
        assert "8 Models" not in operator.screen
