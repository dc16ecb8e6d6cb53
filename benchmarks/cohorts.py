"""Simulated studies of many subjects, and first-order designs for them. NumPy and SciPy alone make these."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.integrate import odeint

from engine.arrays import Floats
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.problem.campaign import Campaign, load_campaign
from engine.record.reports import Summary
from engine.record.settings import Settings
from engine.workers.executor import Executor, InProcess, Work

ORAL = "gut' = -ka * gut; central' = ka * gut - CL / V * central; gut = 0; central = 0; ka = 1; CL = 1; V = 1"
# Warfarin, as in Nyberg et al. (2015).
DOSE, TIMES = 70.0, np.array([0.5, 1, 2, 6, 24, 36, 72, 120])
TYPICAL, VARIANCES = {"CL": 0.15, "V": 8.0, "ka": 1.0}, np.array([0.07, 0.02, 0.6])
WARFARIN_TRUTH = TYPICAL | {f"sd_{name}": v**0.5 for name, v in zip(TYPICAL, VARIANCES, strict=True)}
STUDY = """data = [{ file = "study.csv", doses_into = "%s", columns = { plasma = "DV" } }]
observables.plasma = "central / V"
"""
WARFARIN = (
    STUDY % "gut"
    + """noise.relative = "error"
[parameters]
CL = { bounds = [0.01, 2], between = "subject" }
V = { bounds = [2, 50], between = "subject" }
ka = { bounds = [0.1, 10], between = "subject" }
error = { bounds = [0.01, 1] }
"""
)
# Saturable elimination has no closed form.
SATURABLE_MODEL = ORAL.replace("CL / V * central", "Vmax * central / (Km * V + central)").replace(
    "CL = 1", "Vmax = 1; Km = 1"
)
SATURABLE = (
    STUDY % "gut"
    + """noise.relative = "error"
[parameters]
Vmax = { median = 1, log10_sd = 0.5, between = "subject" }
V = { median = 10, log10_sd = 0.5, between = "subject" }
ka = { median = 1, log10_sd = 0.5, between = "subject" }
Km = { median = 3, log10_sd = 0.5 }
error = { median = 0.1, log10_sd = 0.5 }
"""
)
SATURABLE_TIMES = np.array([0.5, 1, 2, 6, 12, 24, 48, 72])
# Estimates and 95% intervals for theophylline, by nlmixr's SAEM.
NLMIXR = {"ka": (1.57, 1.07, 2.31), "CL": (2.76, 2.34, 3.26), "V": (31.5, 28.8, 34.4)}


@dataclass(frozen=True)
class Study:
    model: str
    campaign: str
    files: dict[str, str]

    def write(self, folder: Path) -> Path:
        texts = {
            "model.ant": self.model,
            "campaign.toml": f'model = "model.ant"\n{self.campaign}',
            **self.files,
        }
        for name, text in texts.items():
            (folder / name).write_text(text)
        return folder / "campaign.toml"

    def load(self) -> Campaign:
        with tempfile.TemporaryDirectory() as folder:
            return load_campaign(self.write(Path(folder)))

    def fit(self, seed: int, members: int | None = None, executor: Executor | None = None) -> Summary:
        problem = self.load().problem
        posterior, work = Posterior(problem, problem.data), Work(executor or InProcess())
        return summarise(
            posterior, learn(posterior, None, Settings(version_space=members), (seed,), work)
        ).summary


def oral(clearance: Floats, volume: Floats, absorption: Floats, times: Floats) -> Floats:
    rate = clearance / volume
    return (
        DOSE
        / volume
        * absorption
        / (absorption - rate)
        * (np.exp(-rate * times) - np.exp(-absorption * times))
    )


def event_table(doses: Floats, times: Floats, readings: Floats) -> str:
    rows = ["ID,TIME,AMT,DV"]
    for subject, (dose, own_times, own) in enumerate(zip(doses, times, readings, strict=True), start=1):
        rows += [
            f"{subject},0,{dose},.",
            *(f"{subject},{t},.,{y}" for t, y in zip(own_times, own, strict=True)),
        ]
    return "\n".join(rows)


def warfarin(subjects: int, samples: int, seed: int) -> Study:
    """With fewer than eight samples, each subject has its own few of the eight times."""
    rng = np.random.default_rng([subjects, samples, seed])
    own = np.array([*TYPICAL.values()]) * np.exp(VARIANCES**0.5 * rng.standard_normal((subjects, 3)))
    times = np.sort([rng.choice(TIMES, samples, replace=False) for _ in own])
    readings = oral(*own.T[..., None], times) * (1 + 0.1 * rng.standard_normal(times.shape))
    return Study(ORAL, WARFARIN, {"study.csv": event_table(np.full(subjects, DOSE), times, readings)})


def saturable(subjects: int) -> tuple[Floats, Floats]:
    """Each subject's dose, and its readings at SATURABLE_TIMES."""
    rng, doses = np.random.default_rng(0), np.resize([40.0, 120.0], subjects)
    own = np.array([1.0, 8.0, 1.0]) * np.exp(np.array([0.25, 0.15, 0.6]) * rng.standard_normal((subjects, 3)))

    def rates(state: Floats, _: float, most: float, volume: float, absorption: float) -> list[float]:
        return [-absorption * state[0], absorption * state[0] - most * state[1] / (3 * volume + state[1])]

    times = np.append(0, SATURABLE_TIMES)
    curves = [
        odeint(rates, [dose, 0], times, tuple(p))[1:, 1] / p[1] for dose, p in zip(doses, own, strict=True)
    ]
    return doses, np.array(curves) * (1 + 0.1 * rng.standard_normal((subjects, len(SATURABLE_TIMES))))


def days(results: int, seed: int, stated: bool) -> Study:
    """Dense decays, 10 exp(-0.3 t), each read with a gain that is off by 2%. The campaign may not say so."""
    rng, times = np.random.default_rng([results, seed]), np.linspace(0.25, 10, 40)
    files = {}
    for day in range(results):
        values = 10 * np.exp(-0.3 * times + 0.02 * rng.standard_normal()) + 0.05 * rng.standard_normal(
            len(times)
        )
        files[f"day{day}.csv"] = "time,y\n" + "\n".join(
            f"{t},{y}" for t, y in zip(times, values, strict=True)
        )
    campaign = f"""data = [{", ".join(f'{{ file = "{name}" }}' for name in files)}]
noise.absolute = 0.05
observables.y = "{"gain * " * stated}x"
[parameters]
x = {{ bounds = [1, 100] }}
k = {{ bounds = [0.01, 10] }}
{'gain = { value = 1, between = "result" }' * stated}
"""
    return Study("x' = -k * x; x = 1; k = 1", campaign, files)


def first_order_information(times: Floats, additive: float) -> Floats:
    """One warfarin subject's, as PopED's reduced matrix: on the logarithms of the three typical values, of
    their three spreads, of the proportional noise and, if its variance is not 0, of the additive noise."""
    typical, step = np.array([*TYPICAL.values()]), 1e-5
    slopes = np.array(
        [oral(*typical * np.exp(d), times) - oral(*typical * np.exp(-d), times) for d in step * np.eye(3)]
    ).T / (2 * step)
    parts = [variance * np.outer(slope, slope) for variance, slope in zip(VARIANCES, slopes.T, strict=True)]
    parts += [np.diag(0.01 * oral(*typical, times) ** 2), *[additive * np.eye(len(times))] * bool(additive)]
    inverse = np.linalg.inv(sum(parts))
    information = np.zeros((3 + len(parts), 3 + len(parts)))
    information[:3, :3] = slopes.T @ inverse @ slopes
    information[3:, 3:] = [[2 * np.trace(inverse @ a @ inverse @ b) for a in parts] for b in parts]
    return information


def local_design(assay: str, additive: float) -> Study:
    """Warfarin with priors so narrow that a design is local, and an assay for 32 subjects."""

    def near(value: float) -> str:
        return f"median = {value}, log10_sd = 0.02"

    lines = [
        f'{name} = {{ {near(value)}, between = "subject", sd = {{ {near(variance**0.5)} }} }}'
        for (name, value), variance in zip(TYPICAL.items(), VARIANCES, strict=True)
    ]
    lines += [f"error = {{ {near(0.1)} }}", *[f"floor = {{ {near(additive**0.5)} }}"] * bool(additive)]
    campaign = f"""budget = 32
targets = ["*"]
observables.plasma = "central / V"
noise = {{ relative = "error"{', absolute = "floor"' * bool(additive)} }}
perturbations.oral = {{ price = 0, steps = [{{ at = 0, add = {{ gut = {DOSE} }} }}] }}
assays.cohort = {{ observe = ["plasma"], subjects = 32, price_per_subject = 1, {assay} }}
[parameters]
"""
    return Study(ORAL, campaign + "\n".join(lines), {})


def theophylline(data: Path) -> Study:
    """Its bounds say that absorption is the faster of the two rates, as nlmixr's start values do."""
    campaign = (
        STUDY % "gut"
        + """noise.absolute = "sigma"
[parameters]
ka = { bounds = [0.2, 20], between = "subject" }
CL = { bounds = [0.1, 100], between = "subject" }
V = { bounds = [1, 1000], between = "subject" }
sigma = { bounds = [0.01, 10] }
"""
    )
    return Study(ORAL, campaign, {"study.csv": (data / "theophylline" / "theophylline.csv").read_text()})
