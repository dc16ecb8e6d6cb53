"""The members against posteriors that are known: reference draws, a hidden symmetry, and the prior."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.petab_data import DATA
from campaigns.catalogue import locate
from engine.fit.belief import Belief
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import Campaign, load_campaign
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

_CALIBRATED = ("pathway", "cep", "drug_chain", "pharmacokinetics", "promoter", "signalling")
_TRUTHS, _PURCHASES, _MEMBERS = 12, 2, 400
_SLIPS, _CORRELATION = 0.02, 0.9
_DECADE = np.log(10)


def _fitted(model: str, campaign: str, table: str) -> tuple[Posterior, Belief]:
    head = 'model = "model.ant"\nbudget = 1\ndata = [{ file = "d.csv", perturbation = "wild_type" }]\n'
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"model.ant": model, "campaign.toml": head + campaign, "d.csv": table}.items():
            (Path(folder) / name).write_text(text)
        problem = load_campaign(Path(folder) / "campaign.toml").problem
    posterior = Posterior(problem, problem.data)
    return posterior, learn(posterior, None, Settings(), (0,), Work(InProcess()))


def _table(header: str, *columns: np.ndarray) -> str:
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def _log_normal(name: str, mean: float, sd: float) -> str:
    return (
        f"parameters.{name} = "
        f"{{ bounds = [1e-5, 100], median = {np.exp(mean)}, log10_sd = {sd / _DECADE} }}\n"
    )


def lotka_volterra(readings: np.ndarray) -> Belief:
    priors = "".join(map(_log_normal, "abcd", (-0.125, -3, -0.125, -3), [0.5] * 4))
    return _fitted(
        "x' = a*x - b*x*y; y' = -c*y + d*x*y; x = 30; y = 1; a = 1; b = 0.05; c = 1; d = 0.05",
        f"{priors}noise.log10_sd = {0.1 / _DECADE}\nassays.a = "
        f'{{ price = 1, observe = ["x", "y"], times = [1] }}',
        _table("time,x,y", 2.1 * np.arange(10), readings[:10], readings[10:]),
    )[1]


def sir(readings: np.ndarray) -> Belief:
    priors = _log_normal("b", np.log(0.4), 0.5) + _log_normal("g", np.log(0.125), 0.2)
    return _fitted(
        "S' = -b*S*I/1e6; I' = b*S*I/1e6 - g*I; S = 999999; I = 1; b = 0.4; g = 0.125; p := I/1e6",
        f'{priors}noise = {{ distribution = "binomial", trials = 1000 }}\n'
        'assays.a = { price = 1, observe = ["p"], times = [1] }',
        _table("time,p", 17 * np.arange(10), readings),
    )[1]


def _references(count: int) -> Iterator[str]:
    for name, fit in (("lotka_volterra", lotka_volterra), ("sir", sir)):
        distances = []
        for folder in sorted((DATA / "reference-posteriors" / name).iterdir())[:count]:
            readings = np.loadtxt(folder / "observation.csv", delimiter=",", skiprows=1)
            draws = np.loadtxt(folder / "reference_posterior_samples.csv.bz2", delimiter=",", skiprows=1)
            distances.append(stats.ks_2samp(fit(readings).members, draws).statistic.max())
        found = ", ".join(f"{distance:.3f}" for distance in distances)
        yield f"| `{name}` of sbibm: the worst Kolmogorov distance, by data set | {found} | under 0.05 |"


def _hidden_symmetry() -> str:
    """A chain of 14 species, in whose first step only k1 + k2 is seen. So log(k1 / k2) is uniform."""
    size, times, rng = 14, np.arange(1.0, 21), np.random.default_rng(0)
    rates = ["(k1 + k2)", *(f"r{k}" for k in range(1, size))]
    model = "".join(
        f"x{k}' = {f'{rates[k - 1]}*x{k - 1}' if k else ''} - {rate}*x{k}; x{k} = {int(k == 0)}\n"
        for k, rate in enumerate(rates)
    )
    model += "k1 = 1; k2 = 1; " + "; ".join(f"{rate} = 1" for rate in rates[1:])
    names = [f"x{k}" for k in range(size)]
    true = stats.poisson.pmf(np.arange(size)[:, None], times)  # where every rate is 1
    posterior, belief = _fitted(
        model,
        'parameters = { "k?" = { bounds = [0.001, 100] }, "r*" = { bounds = [0.01, 100] } }\n'
        f"noise.absolute = 0.005\nassays.a = {{ price = 1, observe = {names}, times = [1] }}",
        _table(",".join(["time", *names]), times, *rng.normal(true, 0.005)),
    )
    intervals = summarise(posterior, belief).summary["interval90"]
    totals = belief.members[:, [belief.names.index("k1"), belief.names.index("k2")]].sum(axis=1)
    odds = np.log(totals / 0.001 - 1) * rng.uniform(-1, 1, (20, len(totals)))
    exact = totals / (1 + np.exp(odds))
    held = [np.mean((exact > intervals[name][0]) & (exact < intervals[name][1])) for name in ("k1", "k2")]
    return (
        f"| k1 + k2 among 15 unknowns: the exact mass in each interval | {held[0]:.1%}, "
        f"{held[1]:.1%} | 85–95% |"
    )


class _Drifting:
    """In place of a random generator: its normal draws correlate with the one before."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def normal(self, size: tuple[int]) -> np.ndarray:
        lags = np.abs(np.subtract.outer(*[np.arange(size[0])] * 2))
        return np.linalg.cholesky(_CORRELATION**lags) @ self._rng.normal(size=size)


class _DriftingLab(SimulatedLab):
    def _measurements(self, curves, truth, rng):
        return super()._measurements(curves, truth, _Drifting(rng))


class _SlippingLab(SimulatedLab):
    def _measurements(self, curves, truth, rng):
        clean, chances = super()._measurements(curves, truth, rng), [1 - _SLIPS, _SLIPS / 2, _SLIPS / 2]
        return [values * rng.choice([1, 10, 0.1], values.shape, p=chances) for values in clean]


_LABS = {"Clean": SimulatedLab, "2% slips": _SlippingLab, "Drift": _DriftingLab}


def _ranks(campaign: Campaign, kind: type[SimulatedLab], seed: int) -> tuple[list[float], bool]:
    """Of a truth from the prior among the members, after some purchases at random, each with its fit."""
    problem, rng = campaign.problem, np.random.default_rng([seed, 1])
    empty = Posterior(problem, [])
    drawn = empty.space.vectors(empty.space.prior.sample(rng, 1))[0]
    truth = {**campaign.simulated.truth, **dict(zip(empty.names, drawn.tolist(), strict=True))}
    lab = kind(replace(campaign, simulated=replace(campaign.simulated, truth=truth)), seed)
    data, belief, menu = list(lab.start_data()), None, list(problem.experiments.values())
    for number in rng.choice(len(menu), min(_PURCHASES, len(menu)), replace=False):
        data.append(to_data_set(problem, menu[number], lab.run(menu[number], 0), str(number)))
        posterior = Posterior(problem, data)
        belief = learn(
            posterior, belief, Settings(version_space=_MEMBERS), (seed, len(data)), Work(InProcess())
        )
    open_ = [k for k, each in enumerate(empty.names) if each not in posterior.space.revealed]
    return np.mean(belief.members[:, open_] < drawn[open_], axis=0).tolist(), belief.diagnostics["converged"]


def _calibration(names: tuple[str, ...], truths: int) -> Iterator[str]:
    """Each campaign has seeds of its own. The three kinds of noise share them."""
    campaigns = [load_campaign(locate(name)) for name in names]
    for title, kind in _LABS.items():
        trials = [
            _ranks(campaign, kind, 1_000 * k + seed)
            for k, campaign in enumerate(campaigns)
            for seed in range(truths if kind is SimulatedLab else max(truths // 3, 2))
        ]
        ranks, converged = zip(*trials, strict=True)
        held = [np.mean(np.abs(np.array(own) - 0.5) < 0.45) for own in ranks]
        pooled = np.concatenate(ranks)
        yield (
            f"| {title} | {sum(converged)} of {len(trials)} | {len(pooled)} | {np.mean(held):.0%} ± "
            f"{stats.sem(held):.0%} | {stats.kstest(pooled, 'uniform').pvalue:.2f} |"
        )


def measure(quick: bool) -> str:
    names, truths = (_CALIBRATED[:1], 2) if quick else (_CALIBRATED, _TRUTHS)
    return "\n".join(
        [
            "## Exact posteriors\n",
            "One fit each, at the defaults. The tests compare nine more small problems with quadrature.\n",
            "| Problem | Measured | Target |\n|---|---|---|",
            *_references(1 if quick else 3),
            _hidden_symmetry(),
            f"\nSimulation-based calibration: {truths} truths from the prior of each of {', '.join(names)}, "
            "and a third as many with slips and with drift; "
            f"{_PURCHASES} purchases at random with a fit after each; {_MEMBERS} members. Slips are a factor "
            f"of ten, and drift is a correlation of {_CORRELATION} between neighbours. The share within the "
            "central 90% has its standard error over the truths, and a target of 85–95%. The ranks of one "
            "truth are not independent, so the test of uniformity is too strict.\n",
            "| Noise | Converged | Ranks | Within the central 90% | p of uniformity |\n|---|---|---|---|---|",
            *_calibration(names, truths),
        ]
    )
