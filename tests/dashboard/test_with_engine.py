import subprocess
from functools import partial
from pathlib import Path

from benchmarks.terminal_session import EDEN
from campaigns.catalogue import locate
from engine.link.client import send
from engine.link.protocol import Stop
from engine.record.run import RunDirectory

RESULTS = Path(__file__).parents[1] / "tables" / "lab-results"


async def test_a_round_in_a_real_lab(dashboard, tmp_path):
    bundled = locate("pathway")
    (tmp_path / "model.ant").write_bytes(bundled.with_name("model.ant").read_bytes())
    (tmp_path / "lab.toml").write_text(bundled.read_text().partition("[simulated_lab]")[0])
    small = ["--walks", "50", "--version-space", "50", "--workers", "1", "--seed", "1"]
    subprocess.run([*EDEN, "run", "lab.toml", "--detach", "--dir", "run", *small], cwd=tmp_path, check=True)
    run = RunDirectory(tmp_path / "run")
    try:
        async with dashboard(run, send=partial(send, run)) as user:
            await user.sees("AWAITING APPROVAL")
            await user.press("a", "o")
            await user.type("wild_type pair:S+M")
            await user.sees("1 of ")
            await user.press("enter")
            await user.sees("Order wild_type/pair:S+M?", "1,250")
            await user.press("y")
            await user.sees("AWAITING DATA", "committed 250")

            await user.press("i", "enter")
            await user.type(str(tmp_path / "missing.csv"))
            await user.press("enter")
            await user.sees("no such")
            await user.press("ctrl+u")
            await user.type(f"'{RESULTS / 'plate-reader.csv'}'")
            await user.press("enter")
            await user.sees("What the file holds", "missing", "censored")
            assert run.state().spent == 0
            await user.press("y")
            await user.sees("spent 250  committed 0", "round 1")
            await user.press("4")
            await user.sees("(measured) in wild_type/pair:S+M")
    finally:
        send(run, Stop())
