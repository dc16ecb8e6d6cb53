import shutil

import pytest

from benchmarks.processes import eden, kill_engine, options, wait_for, write_pathway


@pytest.fixture(autouse=True)
def _no_engine_is_left(tmp_path):
    yield
    for journal in tmp_path.rglob("journal.jsonl"):
        kill_engine(journal.parent)


@pytest.fixture(scope="session")
def calm(tmp_path_factory):
    """A simulated campaign, and its undisturbed run on one worker."""
    folder = tmp_path_factory.mktemp("calm")
    campaign = write_pathway(folder)
    eden("run", campaign, "--dir", folder / "run", "--no-ui", *options())
    return campaign, folder / "run"


@pytest.fixture(scope="session")
def _proposed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proposed")
    eden("run", write_pathway(folder, real_lab=True), "--dir", folder / "run", "--detach", *options())
    wait_for(folder / "run", "awaiting_approval")
    kill_engine(folder / "run")
    return folder / "run"


@pytest.fixture
def proposed(_proposed, tmp_path):
    """A copy of a real lab's run, whose engine was killed while it awaited the first approval."""
    return shutil.copytree(_proposed, tmp_path / "run")


@pytest.fixture
def result_file(tmp_path):
    """For wild_type/pair:S+M."""
    file = tmp_path / "result.csv"
    file.write_text(
        "time,S,M\n0.5,9.12,0.81\n1,8.25,1.45\n2,6.4,2.33\n4,3.41,2.9\n8,0.31,1.37\n16,0.02,0.05\n"
    )
    return file
