import os
import subprocess
import sys
from importlib.metadata import version

import click
import pytest
from click.testing import CliRunner

from edentui.cli.main import COMMANDS, LazyGroup, eden
from engine.errors import InputError, SolveError, WorkerError

EDEN = [sys.executable, "-P", "-m", "edentui"]


def ending_in(error, monkeypatch):
    def fail():
        raise error

    monkeypatch.setattr(LazyGroup, "get_command", lambda *_: click.Command("check", callback=fail))
    return CliRunner().invoke(eden, ["check"])


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(name):
    assert f"\n  {name} " in CliRunner().invoke(eden, ["--help"]).stdout
    done = CliRunner().invoke(eden, [name, "--help"])
    assert done.exit_code == 0, done.output
    assert done.stdout.startswith(f"Usage: eden {name}")


def test_no_commands_help_imports_anything_heavy():
    program = """
import sys
from edentui.cli.main import COMMANDS, eden
for name in COMMANDS:
    eden([name, "--help"], standalone_mode=False)
    heavy = {"numpy", "textual", "matplotlib", "pydantic", "llvmlite"} & set(sys.modules)
    assert not heavy, (name, heavy)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("kind", "status"),
    [(InputError, 2), (click.UsageError, 2), (SolveError, 1), (WorkerError, 1), (OSError, 1)],
)
def test_an_error_is_one_message_without_escape_codes(kind, status, monkeypatch):
    done = ending_in(kind("bad \x1b]0;title\x07 name \x9b2J"), monkeypatch)
    assert (done.exit_code, done.stdout) == (status, "")
    assert done.stderr.endswith("Error: bad \\x1b]0;title\\x07 name \\x9b2J\n")
    assert "Traceback" not in done.stderr


def test_a_fault_of_ours_shows_where_it_is(monkeypatch):
    done = ending_in(ZeroDivisionError(), monkeypatch)
    assert done.exit_code == 1
    assert "Traceback" in done.stderr


def test_ctrl_c_is_quiet(monkeypatch):
    done = ending_in(KeyboardInterrupt(), monkeypatch)
    assert (done.exit_code, done.output) == (130, "")


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*EDEN, "completion", "zsh"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_mistyped_command_gets_the_nearest():
    done = CliRunner().invoke(eden, ["aprove"])
    assert done.exit_code == 2
    assert "Did you mean 'approve'?" in done.stderr


def test_version_beside_a_users_engine_py(tmp_path):
    (tmp_path / "engine.py").write_text("raise SystemExit('shadowed')")
    shown = subprocess.check_output([*EDEN, "--version"], cwd=tmp_path, text=True)
    assert shown == f"EDEN+ {version('eden-plus')}\n"


@pytest.mark.parametrize(("words", "offered"), [("eden app", "approve"), ("eden run --hori", "--horizon")])
def test_the_shell_completes_commands_and_options(words, offered):
    asking = {"_EDEN_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert subprocess.check_output(EDEN, env=os.environ | asking, text=True) == f"plain,{offered}\n"
