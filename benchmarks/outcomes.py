"""Runs the trials of a long study on all cores, and keeps each outcome, so that a stopped study goes on.

| In the environment | Meaning |
|---|---|
| OUTCOMES | The folder for the outcomes. By default a temporary one, named after the program's source. |
| MINUTES | After so many no trial is begun, and those that are done are summarised. 0 only summarises. |
"""

import hashlib
import json
import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from engine.workers.cores import usable_cores

_BEGAN = time.time()


def kept_outcomes(trials: Mapping[str, Callable[[], dict]]) -> dict[str, dict]:
    """Of those that are done, by the texts that describe them. They are begun in their order."""
    folder, deadline = _folder(), _BEGAN + 60 * float(os.environ.get("MINUTES", math.inf))
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Outcomes are kept in {folder}.", file=sys.stderr)
    paths = {about: folder / f"{hashlib.sha256(about.encode()).hexdigest()[:16]}.json" for about in trials}
    missing = [about for about, path in paths.items() if not path.exists()]
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        started = [pool.submit(_run_and_keep, trials[about], paths[about], deadline) for about in missing]
    for each in started:
        each.result()  # a trial that failed is raised only now, so that the others are kept
    return {about: json.loads(path.read_text()) for about, path in paths.items() if path.exists()}


def _run_and_keep(trial: Callable[[], dict], path: Path, deadline: float) -> None:
    if time.time() < deadline:
        path.with_suffix(".part").write_text(json.dumps(trial()))
        path.with_suffix(".part").rename(path)


def _folder() -> Path:
    if "OUTCOMES" in os.environ:
        return Path(os.environ["OUTCOMES"])
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*root.glob("engine/**/*.py"), *root.glob("benchmarks/*.py")]):
        digest.update(path.read_bytes())
    return Path(tempfile.gettempdir(), f"eden-outcomes-{digest.hexdigest()[:8]}")
