"""How fast populations are fitted: theophylline, the growth with subjects, and beside Stan."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import cohorts
from benchmarks.cohorts import Study

DATA = Path(__file__).parents[2] / "shared" / "data"
STAN_MODEL = Path(__file__).parent / "cases" / "saturable.stan"
SUBJECTS, STAN_DRAWS = 24, 300
NAMES = ("Vmax", "V", "ka", "Km", "error", "sd_Vmax", "sd_V", "sd_ka")


def run(command: list[str]) -> tuple[str, float, float, float]:
    """Its output, its seconds on the clock and of the processor, and its peak memory in MB."""
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        output, (_, status, used) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return output, time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def fit(study: Study, workers: int) -> tuple[dict, float, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = str(study.write(Path(folder)))
        output, *used = run(
            [sys.executable, "-m", "edentui", "fit", path, "--json", "--workers", str(workers)]
        )
    return json.loads(output), used[0], used[1], used[2]


def theophylline() -> str:
    if not DATA.is_dir():
        return "Theophylline is not measured: its data are not in `../shared/data`."
    found, seconds, _, _ = fit(cohorts.theophylline(DATA), 2)
    rows = []
    for name, (estimate, low, high) in cohorts.NLMIXR.items():
        error, ours = np.log(high / low) / (2 * 1.96), found["estimate"][name]
        apart = abs(np.log(ours / estimate)) / error
        width = np.ptp(np.log(found["interval90"][name])) / (2 * 1.645) / error
        rows.append(f"| {name} | {ours:.3g} | {estimate} | {apart:.2f} | {width:.2f} |")
    table = "\n".join(rows)
    return f"""Theophylline takes {seconds:.1f} s with two workers. The target is 20 s.

| Unknown | Ours | nlmixr | Standard errors apart (target: 1) | Ratio of widths (target: 0.75–1.25) |
|---|--:|--:|--:|--:|
{table}"""


def growth(few: int) -> str:
    (_, _, seconds, memory), (_, _, more_seconds, more_memory) = (
        fit(cohorts.warfarin(count, 8, 0), 1) for count in (few, 10 * few)
    )
    return (
        f"`eden fit` on warfarin takes {seconds:.1f} CPU seconds and {memory:.0f} MB with {few} subjects. "
        f"With {10 * few:,} it takes {more_seconds / seconds:.1f} times as long and "
        f"{more_memory / memory:.1f} times the memory. The target is at most 12."
    )


def effective_draws(chain: np.ndarray) -> float:
    """Of one chain, by Geyer's initial positive sequence."""
    centred = chain - chain.mean()
    correlations = np.correlate(centred, centred, "full")[len(chain) - 1 :] / (centred @ centred)
    pairs = correlations[: len(chain) // 2 * 2].reshape(-1, 2).sum(axis=1)
    return len(chain) / (2 * pairs[: np.argmax(np.append(pairs, -1) < 0)].sum() - 1)


def stan(home: str, doses: np.ndarray, readings: np.ndarray, draws: int) -> tuple[np.ndarray, float]:
    """The logarithms of NAMES in each draw, and the processor's seconds without compiling."""
    with tempfile.TemporaryDirectory() as folder:
        program, data, output = (Path(folder, name) for name in ("saturable", "data.json", "draws.csv"))
        program.with_suffix(".stan").write_text(STAN_MODEL.read_text())
        subprocess.run(["make", "-s", "-C", home, str(program)], check=True, capture_output=True)
        given = {"dose": doses.tolist(), "times": cohorts.SATURABLE_TIMES.tolist(), "y": readings.tolist()}
        data.write_text(json.dumps({"N": len(doses), "T": readings.shape[1], **given}))
        options = f"sample num_warmup={draws} num_samples={draws} init=0.1 random seed=1"
        seconds = run([str(program), *options.split(), "data", f"file={data}", "output", f"file={output}"])[2]
        rows = "".join(line for line in output.open() if not line.startswith("#"))
    table = np.genfromtxt(io.StringIO(rows), delimiter=",", names=True, deletechars="")
    return np.column_stack([table[f"top.{k + 1}"] for k in range(len(NAMES))]), seconds


def beside_stan(quick: bool) -> str:
    doses, readings = cohorts.saturable(SUBJECTS)
    table = cohorts.event_table(doses, np.broadcast_to(cohorts.SATURABLE_TIMES, readings.shape), readings)
    study = Study(cohorts.SATURABLE_MODEL, cohorts.SATURABLE, {"study.csv": table})
    fit(study, 1)  # neither side's compiling counts
    found, _, seconds, _ = fit(study, 1)
    ours = found["diagnostics"]["effective_members"] / seconds
    text = (
        f"With saturable elimination and {SUBJECTS} subjects, the whole of `eden fit` gives {ours:.0f} "
        "effective members of the worst unknown for each CPU second."
    )
    if not (home := os.environ.get("CMDSTAN")):
        return f"{text} Stan is not measured: set `CMDSTAN` to its folder."
    count = STAN_DRAWS // (2 if quick else 1)
    draws, seconds = stan(home, doses, readings, count)
    theirs = min(map(effective_draws, draws.T)) / seconds
    middles = np.array([np.log(found["interval90"][name]).mean() for name in NAMES])
    gap = np.abs(middles - np.quantile(draws, [0.05, 0.95], axis=0).mean(axis=0)) / draws.std(axis=0)
    return (
        f"{text} Stan gives {theirs:.2g}, with one centred chain of {count} draws after as many of warm-up, "
        f"and `ode_rk45` at a relative tolerance of 1e-5. The ratio is {ours / theirs:.0f}, and the target "
        f"2. The middles of the intervals agree within {gap.max():.1f} standard deviations. "
        "NumPyro and nutpie are not measured."
    )


def measure(quick: bool) -> str:
    parts = theophylline(), growth(10 if quick else 100), beside_stan(quick)
    return "\n\n".join(["## Speed with subjects", *parts])
