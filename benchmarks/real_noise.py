"""What allowing for slips, drift and misfits gains, and what it costs clean data."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.estimation import estimate
from engine.fit.likelihood.settle import settle
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.posterior import Posterior
from engine.model.expr import TIME, apply, number, symbol
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.campaign import load_campaign
from engine.problem.observation import DataSet, Measured, Noise, Series
from engine.problem.problem import Problem, Unknown
from engine.workers.executor import InProcess, Work

_TRIALS, _WIDTH, _DRAWS = 100, 0.2, 2_000
_CORRELATION = 0.9
_CASE_SETS = 12
_LOGISTIC = """
model = "model.ant"
data = {{ file = "d.csv" }}
parameters = {{ r.bounds = [0.01, 10], K.bounds = [0.1, 10] }}
noise.absolute = 0.02
real_noise = {{ correlation = {0}, slips = {0} }}
"""
_CURVE = symbol("a") * apply("exp", -symbol("k") * TIME)
_UNKNOWNS = (Unknown("a", 0.1, 1e3, True), Unknown("k", 0.01, 100, True), Unknown("s", 0.01, 100, True))

Spoil = Callable[[Floats, Floats, np.random.Generator], Floats]  # from times and true values to readings


def _clean(times: Floats, true: Floats, rng: np.random.Generator) -> Floats:
    return true + _WIDTH * rng.normal(size=len(times))


def _slipped(times: Floats, true: Floats, rng: np.random.Generator) -> Floats:
    return _clean(times, true, rng) * rng.choice([1, 10, 0.1], len(times), p=[0.98, 0.01, 0.01])


def _drifting(times: Floats, true: Floats, rng: np.random.Generator) -> Floats:
    lags = np.abs(np.subtract.outer(np.arange(len(times)), np.arange(len(times))))
    return true + _WIDTH * np.linalg.cholesky(_CORRELATION**lags) @ rng.normal(size=len(times))


def _wrong_model(times: Floats, true: Floats, rng: np.random.Generator) -> Floats:
    wave = np.sin(rng.uniform(1.5, 3) * times + rng.uniform(0, 2 * np.pi))
    return _clean(times, true, rng) + 3 * _WIDTH * wave / wave.std()


def _intervals(posterior: Posterior, start: Floats, rng: np.random.Generator) -> Floats:
    """[5% or 95% point, unknown] of the posterior, by importance sampling from a wide Student's t."""
    objective, size = Objective(posterior), start.shape[1]
    found = descend(objective, start, Stopping(), damping=1.0)
    root = np.linalg.cholesky(np.linalg.inv(found.curvatures[0] + posterior.space.prior.precision))
    draws = rng.normal(size=(_DRAWS, size)) / np.sqrt(rng.chisquare(3, (_DRAWS, 1)) / 3)
    points = found.points + 1.3 * draws @ root.T
    weights = special.softmax((3 + size) / 2 * np.log1p((draws**2).sum(axis=1) / 3) - objective.cost(points))
    return np.quantile(points[:, :2], [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")


def _trials(spoil: Spoil, readings: int, known: bool, count: int) -> Iterator[list[float]]:
    model = Model.from_equations("decay", {}, {}).with_parameters({u.name: 1.0 for u in _UNKNOWNS})
    problem, work = Problem("decay", model, _UNKNOWNS[: 3 - known], ("a", "k")), Work(InProcess())
    times, noise = np.linspace(0.2, 10, readings), Noise(absolute=number(_WIDTH) if known else symbol("s"))
    series = Series("none", Protocol(), "y", _CURVE, noise, times)
    for seed in range(count):
        rng = np.random.default_rng([seed, readings])
        truth = rng.uniform(np.log10([5, 0.1]), np.log10([20, 0.5]))
        values = spoil(times, 10 ** truth[0] * np.exp(-(10 ** truth[1]) * times), rng)
        posterior = Posterior(
            problem, [DataSet("d", (Measured(series, values, np.zeros(readings, np.int8)),))]
        )
        search = CooperativeSearch(posterior, first_guesses(posterior), (seed,), work, centred=True)
        search.persist(1, 1.0)
        settled = settle(search.objective.posterior, search.best, (seed,), work)
        fits = [(search.objective.posterior, search.best), (settled.posterior, settled.optima)]
        if spoil is _drifting:
            true_time = (times[0] - times[1]) / np.log(_CORRELATION)
            fits.append((settled.posterior.allowing({"correlation": {"y": true_time}}), settled.optima))
        intervals = [_intervals(each, best.points[:1], np.random.default_rng(seed)) for each, best in fits]
        held = [np.mean((low < truth) & (truth < high)) for low, high in intervals]
        stated, allowed = np.diff(intervals[:2], axis=1)
        wider = np.mean(allowed / np.maximum(stated, 1e-12))
        found = (key in settled.noise for key in ("outliers", "correlation", "misfits"))
        yield [*held[:2], held[2] if spoil is _drifting else np.nan, wider, *found]


def _logistic_case(count: int) -> tuple[tuple[int, int, int], float]:
    """How many intervals hold the truth as stated and as settled, of how many; and the ratio of widths."""
    times = np.arange(1, 201) / 10
    true, intervals = 1 / (1 + 49 * np.exp(-0.6 * times)), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.ant").write_text("y' = r * y * (1 - y / K); y = 0.02; r = 1; K = 1")
        for seed, allowed in itertools.product(range(count), ("false", "true")):
            values = true + (_drifting(times, true, np.random.default_rng(seed)) - true) * 0.02 / _WIDTH
            np.savetxt(folder / "d.csv", np.c_[times, values], "%.4f", ",", header="time,y", comments="")
            (folder / "campaign.toml").write_text(_LOGISTIC.format(allowed))
            problem = load_campaign(folder / "campaign.toml").problem
            summary = estimate(Posterior(problem, problem.data), seed, Work(InProcess()), None).summary
            assert summary
            intervals.append([summary["interval90"][unknown] for unknown in ("r", "K")])
    # [data set, as stated or as settled, unknown]
    low, high = np.moveaxis(np.reshape(intervals, (count, 2, 2, 2)), -1, 0)
    stated, settled = ((low < [0.6, 1]) & (high > [0.6, 1])).sum(axis=(0, 2)).tolist()
    return (stated, settled, 2 * count), float(np.mean((high - low)[:, 1] / (high - low)[:, 0]))


def measure(quick: bool) -> str:
    count = 10 if quick else _TRIALS
    lines = [
        "## Real noise\n",
        f"An exponential decay with two unknowns, and {count} data sets for each row ({3 * count} with "
        "drift), each from its own truth. "
        "Slips are a factor of ten, either way. Drift is a correlation of 0.9 between neighbours. "
        "The wrong model misses a wave of three noise widths. The intervals are those of 90%, by importance "
        "sampling. Targets: they hold 85–95% of the truths, clean data's are at most 10% wider, and a wrong "
        "model is called a misfit.\n",
        "| Data | Readings | Noise level | Held, as stated | Held, as settled "
        "| Held, given the true drift | Width over stated | With slips | With drift | With a misfit |",
        "|---|---|---|---|---|---|---|---|---|---|",
    ]
    cases = {"Clean": _clean, "2% slips": _slipped, "Drift": _drifting, "Wrong model": _wrong_model}
    for name, spoil in cases.items():
        for readings, known in (50, True), (12, True), (50, False), (12, False):
            rows = np.array(list(_trials(spoil, readings, known, 3 * count if spoil is _drifting else count)))
            stated, allowed, told, wider, *found = rows.mean(axis=0)
            lines.append(
                f"| {name} | {readings} | {'known' if known else 'unknown'} | {stated:.0%} | {allowed:.0%} "
                f"| {'' if np.isnan(told) else f'{told:.0%}'} "
                f"| {wider:.2f} | {' | '.join(f'{share:.0%}' for share in found)} |"
            )
    held, wider = _logistic_case(3 if quick else _CASE_SETS)
    lines.append(
        f"\nLogistic growth with 200 readings and the same drift, by `eden fit`: {held[1]} of "
        f"{held[2]} intervals hold the truth, and {held[0]} under the noise as stated. They are {wider:.1f} "
        "times as wide."
    )
    return "\n".join(lines)
