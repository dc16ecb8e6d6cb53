"""Each feature small and ten times larger: through Python, the commands and the dashboard."""

import asyncio
import io
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TypeVar

import psutil

import edentui
from benchmarks.commands import lengthen
from benchmarks.feature_cases import FEATURES, Case, chain
from benchmarks.processes import cpu_seconds
from edentui.cli.main import eden
from edentui.dashboard.app import Dashboard
from edentui.dashboard.pages import PAGES
from engine.link.client import Follower
from engine.link.protocol import Reply
from engine.record.run import RunDirectory

TARGET = 12
_TICK = 0.01  # of the clock
T = TypeVar("T")


def _spent() -> float:
    """CPU seconds of this process and its workers, living or ended."""
    return sum(os.times()[:4]) + cpu_seconds(psutil.Process().children(recursive=True))


def _command(*words: object) -> None:
    """In this process, since the time to start one would hide how the work grows."""
    with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
        status = eden.main(list(map(str, words)), standalone_mode=False)
    assert not status, said.getvalue()


async def _every_page(path: Path) -> None:
    run = RunDirectory(path)
    follower = Follower(run)
    async with Dashboard(run, follower.poll, lambda _: Reply("")).run_test(size=(160, 48)) as pilot:
        await pilot.press(*(str(number + 1) for number in range(len(PAGES))), "a")
    follower.close()


def _steps(case: Case, folder: Path) -> dict[str, float]:
    """CPU seconds, by step."""
    path, file, campaign = folder / "run", folder / "result.csv", case.study.write(folder)
    file.write_text(case.result)
    seconds: dict[str, float] = {}

    def step(name: str, action: Callable[[], T]) -> T:
        before, outcome = _spent(), action()
        seconds[name] = _spent() - before
        return outcome

    def command(name: str, *words: object) -> None:
        step(name, lambda: _command(name, path, *words))

    settings = {"seed": 1, "workers": 1, "version_space": case.members, "walks": 100, "least_gain": 0}
    with step("start", lambda: edentui.load_campaign(campaign).start(path, **settings)) as study:
        step("tell", lambda: study.tell(case.experiment, file, **case.options))
        step("fit", study.result)
        assert step("ask", study.ask), "the search had nothing to buy"
    if case.rounds:
        lengthen(path, folder / "long", case.rounds)
        path = folder / "long"
    command("status", "--json")
    command("predict", "--observe", case.observable, "--times=0:20:1", "--workers=1")
    command("assess", case.experiment, "--workers=1")
    command("plan", "--budget=300", "--workers=1")
    if case.profiled:
        command("profile", case.profiled, "--workers=1")
    command("report")
    step("dashboard", lambda: asyncio.run(_every_page(path)))
    return seconds


def _timed(case: Case) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return _steps(case, Path(folder))


def _cell(small: float, large: float) -> str:
    if large < 5 * _TICK:
        return "0.0"  # too short for a ratio
    growth = large / max(small, _TICK)
    return f"{large:.1f} ({growth:.0f}×)" if growth <= TARGET else f"**{large:.1f} ({growth:.0f}×)**"


def measure(quick: bool) -> str:
    logging.getLogger("edentui").setLevel(logging.ERROR)
    names = list(_timed(chain()))  # which also pays for the imports
    rows = []
    for feature, (size, case_of) in list(FEATURES.items())[: 1 if quick else None]:
        _timed(case_of(size))  # which compiles the kernels
        small, large = _timed(case_of(size)), _timed(case_of(10 * size))
        cells = [_cell(small[name], large[name]) if name in large else "" for name in names]
        rows.append(f"| {size:,} to {10 * size:,} {feature} | {' | '.join(cells)} |")
    table = "\n".join([f"| From | {' | '.join(names)} |", "|---" * (len(names) + 1) + "|", *rows])
    return f"""## Each feature, ten times larger

CPU seconds at the larger size, and their ratio to those at the smaller. The target is {TARGET}× or less.
The models have two or three states, so that solving hides little. The first four steps are from Python,
the next six are commands without their start-up, and the last opens each page of the dashboard.
Settings are the values of one profile. Subjects have no profile likelihood. Rounds repeat one round's
records, after the first four steps.

{table}
"""
