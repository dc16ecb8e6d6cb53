"""The size of a long run, which must grow no faster than its rounds."""

import tempfile
from pathlib import Path

from benchmarks.processes import write_pathway
from benchmarks.rounds import Player
from engine.desk.begin import begin
from engine.problem.campaign import load_campaign

_SETTINGS = {"seed": 1, "version_space": 50, "policy": "random"}


def sizes_after(rounds: list[int]) -> list[int]:
    """In bytes. Every assay may be repeated, and the money never runs out."""
    with tempfile.TemporaryDirectory() as scratch:
        file = write_pathway(Path(scratch), budget=1e6)
        file.write_text(
            file.read_text().replace('observe = ["P"], times = {', 'repeat = 99, observe = ["P"], times = {')
        )
        player = Player(begin(Path(scratch, "run"), load_campaign(file), _SETTINGS, simulated=True))
        sizes = []
        for number in rounds:
            player.play_until(lambda state, number=number: state.round == number)
            assert player.run.state().round == number, "the campaign ended early"
            sizes.append(sum(each.stat().st_size for each in player.run.path.rglob("*") if each.is_file()))
    return sizes


def measure(quick: bool) -> str:
    rounds = [5, 10] if quick else [50, 100, 150, 200]
    rows = [f"| {n} | {size / 1e6:.1f} |\n" for n, size in zip(rounds, sizes_after(rounds), strict=True)]
    return f"""## The size of a run

The `pathway` model, with three states and 50 members, buying at random. The target is under 20 MB after 200.

| Rounds | MB |
|--:|--:|
{"".join(rows)}"""
