"""How long the questions take on a fitted DREAM7 run, as the user waits for them."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import edentui
from engine.desk.evidence import Evidence
from engine.record.run import RunDirectory

ROUNDS = 1  # each fit takes a good part of a minute
QUESTIONS = {
    "assess": (3, None),
    "predict": (3, ["--observe", "p1,p2,p3", "--times", "0:20:1", "--perturbation", "wild_type"]),
    "plan": (20, []),
}


def fitted_run(folder: Path, rounds: int) -> list[str]:
    """Plays so many rounds. Gives three experiments from all over the menu."""
    campaign = edentui.load_campaign("dream7")
    with campaign.start(folder, seed=0) as study:
        run = RunDirectory(folder)
        evidence = Evidence(run, run.state())
        for _ in range(rounds):
            order = study.ask()
            readings = evidence.lab.run(evidence.experiment(run.state(), order.experiment), 0).to_arrays()
            study.tell(order, {key: readings[key] for key in ("perturbation", "observable", "time", "value")})
        study.result()
    ids = list(campaign.experiments)
    return ids[len(ids) // 4 :: len(ids) // 4][:3]


def seconds_of(*words: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "edentui", *words, "--json"], capture_output=True, text=True, check=True
    )
    seconds = time.perf_counter() - start
    assert "notes" in json.loads(done.stdout)
    return seconds


def measure(quick: bool) -> str:
    rounds, repeats = (0, 1) if quick else (ROUNDS, 2)
    lines = [
        "## Questions that spend nothing",
        "",
        f"Each whole command on DREAM7 in round {rounds}, with no engine up: three experiments "
        "assessed, three proteins predicted at 21 times, and the rest of the budget planned. "
        "The first call may compile a kernel.",
        "",
        "| Command | First call, s | Again, s | Target |",
        "|---|---|---|---|",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        experiments = fitted_run(run := Path(scratch, "run"), rounds)
        for name, (target, options) in QUESTIONS.items():
            words = [name, str(run), *(experiments if options is None else options)]
            times = [seconds_of(*words) for _ in range(repeats)]
            lines.append(f"| `eden {name}` | {times[0]:.1f} | {times[-1]:.1f} | under {target} |")
    return "\n".join(lines) + "\n"
