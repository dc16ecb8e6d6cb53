"""The computing in a round with rival models, against rounds with each alone."""

import tempfile
import time
from pathlib import Path

import numpy as np

import edentui
from benchmarks.rival_cases import CASES, Case
from benchmarks.rivals import BUDGET, draw, hand_in, lab


def round_seconds(case: Case, models: list[str], trial: int) -> float:
    """CPU time for the fit and the search that follow the free results."""
    _, means, start = draw(case, trial)
    measure = lab(case, means, trial)
    with tempfile.TemporaryDirectory() as scratch:
        campaign = edentui.load_campaign(case.write(Path(scratch), BUDGET, "both", models))
        with campaign.start(Path(scratch, "run"), seed=trial, workers=1) as study:
            for experiment in start:
                hand_in(study, case, experiment, measure, cost=0)
            began = time.process_time()
            study.proposals()
            return time.process_time() - began


def measure(quick: bool) -> str:
    rows, trials = [], range(1 if quick else 2)
    for case in CASES[1:2] if quick else CASES:
        names = list(case.models)
        round_seconds(case, names, 0)  # compiles
        together = np.mean([round_seconds(case, names, trial) for trial in trials])
        alone = np.mean([round_seconds(case, [name], trial) for name in names for trial in trials])
        ratio = together / alone / len(names)
        rows.append(f"| {case.title} | {len(names)} | {together:.1f} | {alone:.1f} | {ratio:.2f} m |\n")
    return f"""## A round with rival models

CPU seconds for the first fit and search, at the default settings, when no model is yet known to be beaten.
The target is 1.2 m times a round with one model.

| Case | Models, m | With all | With one | Ratio |
|---|--:|--:|--:|--:|
{"".join(rows)}"""
