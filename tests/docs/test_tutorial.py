"""Follows the tutorial as a reader would: saves its files, and types its commands."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from engine.record.run import RunDirectory
from tests.clusters import wait_until

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
TRUTH = {"v": 8, "K": 3, "d_m": 0.7, "d_p": 0.15, "leak": 0.1}


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    if (tmp_path / "reporter").exists() and (engine := RunDirectory(tmp_path / "reporter").engine()):
        os.kill(engine.pid, signal.SIGKILL)


def type_in(folder, line):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(line, shell=True, cwd=folder, env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    if line.startswith("eden status"):
        run = RunDirectory(folder / "reporter")
        wait_until(lambda: run.snapshot().status not in ("fitting", "designing"))


def follow(folder):
    for language, name, body in re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', PAGE, re.M | re.S):
        if name:
            (folder / name).write_text(body)
        for line in body.splitlines() if language == "sh" else ():
            type_in(folder, line)


def test_three_rounds_end_in_a_report_near_the_truth(folder):
    follow(folder)
    assert RunDirectory(folder / "reporter").snapshot().status == "finished"
    result = json.loads((folder / "reporter" / "result.json").read_text())
    assert (len(result["experiments"]), result["spent"]) == (4, 600)
    assert (result["decision"]["state"], result["decision"]["model"]) == ("settled", "leaky")
    assert [fit.misfits > 0 for fit in RunDirectory(folder / "reporter").state().fits[-3:]] == [
        False,
        True,
        False,
    ]
    assert result["estimate"] == pytest.approx(TRUTH, rel=0.5)
    assert "new batch of inducer" in (folder / "reporter" / "report.html").read_text()
    assert (folder / "reporter" / "version_space.csv").is_file()
