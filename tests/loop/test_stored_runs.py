import json
import shutil
from pathlib import Path

import pytest

from benchmarks.processes import eden, wait_for
from engine.record.result import result_of
from engine.record.run import RunDirectory

STORED = Path(__file__).with_name("stored")
every_format = pytest.mark.parametrize("version", [1, 2])


def copy_of(version, name, folder):
    run = RunDirectory(shutil.copytree(STORED / f"format-{version}" / name, folder / name))
    snapshot = run.snapshot()
    fit = snapshot.state.fits[-1]
    assert snapshot.status == name
    assert {curve.kind for curve in run.curves(fit)} >= {"measured", "prediction"}
    assert run.version_space(fit)[0] == list(run.summary(fit)["estimate"])
    return run, snapshot.state


@every_format
def test_a_finished_run_opens_and_more_budget_takes_it_further(version, tmp_path):
    run, state = copy_of(version, "finished", tmp_path)
    assert result_of(run, state).items() >= json.loads((run.path / "result.json").read_text()).items()
    eden("budget", run.path, "+250")
    wait_for(run.path, "finished")
    assert state.spent < json.loads((run.path / "result.json").read_text())["spent"] <= state.budget + 250


@every_format
def test_a_run_that_awaits_data_takes_them_and_goes_on(version, tmp_path, result_file):
    run, state = copy_of(version, "awaiting_data", tmp_path)
    eden("submit", run.path, "wild_type/pair:S+M", result_file, "--correct")
    eden("fail", run.path, state.pending[0].experiment)
    later = wait_for(run.path, "awaiting_approval").state
    assert (later.round, later.spent) == (state.round + 1, state.spent + state.committed)
