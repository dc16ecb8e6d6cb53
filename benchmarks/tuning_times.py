"""The time to a first proposal with many settings, beside pydex on the same problem."""

import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import edentui
from benchmarks import classics
from benchmarks.classics import Classic, loss
from benchmarks.peer_pydex import best_candidate
from engine.arrays import Floats

GOOD_ENOUGH = 0.97  # of the best A-efficiency known
NUMBERS = 9  # the reactor's settings
# In each of pydex's rounds: the candidates, the share of numbers moved, and by about what shares of a range.
CANDIDATES, MOVED, REACHES = 16, 0.3, (0.05, 0.2, 0.6)


def efficiency(name: str, settings: Mapping[str, Any]) -> float:
    classic = {"reactor": classics.REACTOR, "yeast": classics.YEAST}[name]
    return classics.BEST_KNOWN[name, "A"] / loss("A", classic.information(settings))


def ours(classic: Classic, campaign: str) -> tuple[float, Mapping[str, Any]]:
    """From the campaign file to the proposal, with the fit and the start of two workers."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.ant").write_text(classic.model)
        Path(folder, "campaign.toml").write_text(campaign)
        began = time.perf_counter()
        with edentui.load_campaign(Path(folder, "campaign.toml")).start(
            Path(folder, "run"), workers=2, seed=1
        ) as study:
            (proposal,) = study.proposals()
            return time.perf_counter() - began, proposal.settings


def reactor_design(unit: Floats) -> dict[str, Any]:
    """From the unit cube to the reactor's feed, in 1 to 5, and its temperatures, in 300 to 700."""
    return {"CA": 1 + 4 * unit[0], "T": 300 + 400 * unit[1:]}


class Race:
    """The peer's search for the reactor's design. It ends once one is good enough, or the time is up."""

    def __init__(self, patience: float) -> None:
        self._began, self._patience = time.perf_counter(), patience
        self.seconds, self.best = 0.0, 0.0

    def judge(self, unit: Floats) -> None:
        found = efficiency("reactor", reactor_design(unit))
        self.seconds, self.best = time.perf_counter() - self._began, max(self.best, found)
        if self.best >= GOOD_ENOUGH or self.seconds > self._patience:
            raise TimeoutError


def menu(rng: np.random.Generator) -> Floats:
    return rng.uniform(-0.2, 1.2, (CANDIDATES, NUMBERS)).clip(0, 1)  # the best settings are often at a bound


def pydex_alone(race: Race, rng: np.random.Generator) -> None:
    """The best of ever more random candidates."""
    while True:
        race.judge(best_candidate(classics.REACTOR, reactor_design, menu(rng)))


def pydex_in_a_loop(race: Race, rng: np.random.Generator) -> None:
    """Random candidates, and then others around the best so far, as a user might refine a menu."""
    candidates, shape = menu(rng), (CANDIDATES - 1, NUMBERS)
    while True:
        best = best_candidate(classics.REACTOR, reactor_design, candidates)
        race.judge(best)
        moves = rng.normal(size=shape) * rng.choice(REACHES, (CANDIDATES - 1, 1))
        candidates = np.vstack([best, best + moves * (rng.uniform(size=shape) < MOVED)]).clip(0, 1)


def measure(quick: bool) -> str:
    window = "times = { start = 0, stop = 40 }\nchoose_times = 9\nmin_spacing = 1"
    yeast = classics.YEAST.campaign(budget=500)
    with_times = yeast.replace("times = { start = 4, stop = 40, step = 4 }", window)
    own, settings = ours(classics.REACTOR, classics.REACTOR.campaign(budget=100))
    rows = [f"| Reactor | {NUMBERS} | EDEN+ | {own:.1f} | {efficiency('reactor', settings):.2f} | |"]
    for peer, search, patience in (("pydex", pydex_alone, 38), ("pydex in a loop", pydex_in_a_loop, 28)):
        race = Race(1 if quick else patience)
        with suppress(TimeoutError):
            search(race, np.random.default_rng(0))
        over = "over " * (race.best < GOOD_ENOUGH)
        figures = f"{over}{race.seconds:.1f} | {race.best:.2f} | {over}{race.seconds / own:.1f}×"
        rows.append(f"| | | {peer} | {figures} |")
    for name, campaign in [] if quick else [("Yeast", yeast), ("Yeast, with chosen times", with_times)]:
        seconds, settings = ours(classics.YEAST, campaign)
        found = "" if "times" in settings else f"{efficiency('yeast', settings):.2f}"
        rows.append(
            f"| {name} | {sum(map(np.size, settings.values()))} | EDEN+ | {seconds:.1f} | {found} | |"
        )
    table = "\n".join(rows)
    return f"""## Time to a proposal with chosen settings

From the campaign file to the first proposal, on two workers, in one run each. The targets are under 20 s, and
ten times sooner than the best design package that gets as good a design.

pydex {version("pydex")} runs on one core, at the nominal values alone, with SciPy's `odeint` at a tolerance
of 1e-10. It goes on until its design has an A-efficiency of {GOOD_ENOUGH}; "over" says that it was stopped
short of that. It only picks among candidates, and gets random ones. "In a loop", a script of ours gives it
{CANDIDATES} at a time around its best so far, which is a search that pydex itself does not have.
MIDDoE and Pyomo.DoE are not measured.

| Problem | Settings | Tool | Seconds | A-efficiency | Its time over ours |
|---|--:|---|--:|--:|--:|
{table}
"""
