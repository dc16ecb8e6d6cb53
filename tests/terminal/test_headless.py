import os
import re
import subprocess
import sys

import pytest

from benchmarks.staged_run import StagedRun, tree
from benchmarks.terminal_session import TerminalSession
from edentui.terminal import headless
from engine.record import events as ev

MISFIT = {"data_set": "first", "observable": "[b]A\x1b[2J", "sigmas": 6.14}


@pytest.fixture
def staged(tmp_path):
    return StagedRun(tmp_path / "my run", simulated=False)


def test_a_log_gets_each_event_once_as_a_plain_line(staged, capsys):
    with headless.Reporter(staged.run) as reporter:
        staged.fit(misfits=[MISFIT], notes=["Fewer walks, as the model is costly."])
        staged.propose()
        for _ in range(2):
            reporter.progress({"phase": "searching", "fraction": 0.5, "tree": tree(1000)})
            reporter.follow(staged.run.state())
    out, err = capsys.readouterr()
    assert out == ""
    started, fitted, misfit, note, proposed, prompt = err.splitlines()
    assert started.startswith("Started") and proposed.startswith("Proposed p1")
    assert fitted.endswith("Spread of the version space: D_param 1, D_pred 5")
    assert misfit == "  Misfit: '[b]A\\x1b[2J' in 'first' is off by 6.1 times its noise."
    assert "Fewer walks" in note
    assert prompt.endswith(f"eden approve '{staged.run.path}' p1")


def test_a_long_silence_in_a_log_gets_a_line_of_progress(monkeypatch, capsys):
    monkeypatch.setattr(headless, "_LOG_SECONDS", -1)
    headless.Reporter().progress({"phase": "searching", "fraction": 0.5, "tree": tree(1000)})
    assert capsys.readouterr().err == "  searching 50% 1,000 of 2,000 walks\n"


def test_a_continued_run_does_not_repeat_its_history(staged, capsys):
    staged.play(3)
    with headless.Reporter(staged.run) as reporter:
        staged.add(ev.Resumed())
        reporter.follow(staged.run.state())
    assert capsys.readouterr().err == "Continuing from round 3, with 1,200 of 250,000 spent\nResumed\n"


def test_the_closing_table(tmp_path, capsys):
    staged = StagedRun(tmp_path / "run")
    staged.play(1)
    staged.fit(
        misfits=[MISFIT],
        predictions={"daily": {"time": [1], "auc": {"C": 41.23}}},
        prediction_interval90={"daily": {"auc": {"C": [35, 50]}}},
    )
    headless.print_closing(staged.run)
    out, err = capsys.readouterr()
    rows = [line.split() for line in err.splitlines()]
    assert out == "" and "\x1b" not in err
    assert rows.index(["k45", "45", "22.5", "90", "90%"]) < rows.index(["k1", "1", "0.5", "2", "2%"])
    assert ["strain0/pair:A+B1", "400", "-20%", "-20%"] in rows
    assert re.search(r"auc of C in daily +41.2 +35 +50", err)
    assert "Against the truth: D_param 0.32, D_pred 0.64" in err
    assert "off by 6.1 times its noise" in err and "intervals are widened" in err


SCRIPT = """
from edentui.terminal.headless import Reporter
with Reporter() as reporter:
    reporter.progress({"phase": "fitting", "fraction": 0.25})
    reporter.say("a line")
print("data")
"""


def test_a_terminal_gets_a_bar():
    with TerminalSession([sys.executable, "-c", SCRIPT]) as session:
        session.expect("data")
    assert "━━━".encode() in session.output and b"25%" in session.output


def test_a_log_that_nobody_reads_does_not_cost_the_result():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert (done.returncode, done.stdout) == (0, b"data\n")
