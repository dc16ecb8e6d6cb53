"""How often orders break a constraint for the true patient, whose peak follows from a closed form."""

import numpy as np
from scipy import stats

from benchmarks.efficiencies import load
from engine.design.advise import advise
from engine.design.situation import Rival, Situation
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.problem.binding import to_data_set
from engine.problem.menu import find_experiment
from engine.problem.readings import Readings
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

PATIENTS, ORDERS, MEMBERS = 100, 2, 400
DRAWS = 100_000  # from the prior, which importance sampling turns into the exact posterior
LIMIT, RISK, NOISE, WIDTH = 20, 0.05, 1.5, 0.15
MEDIANS, TIMES = np.array([2, 0.2, 10]), np.array([0.25, 4, 12])
MODEL = "gut = 0; x = 0; ka = 2; k = 0.2; V = 10; plasma := x / V; gut' = -ka * gut; x' = ka * gut - k * x"
CAMPAIGN = f"""model = "model.ant"
budget = {ORDERS}
targets = "*"
parameters.ka = {{ median = {MEDIANS[0]}, log10_sd = {WIDTH} }}
parameters.k = {{ median = {MEDIANS[1]}, log10_sd = {WIDTH} }}
parameters.V = {{ median = {MEDIANS[2]}, log10_sd = {WIDTH} }}
noise = {{ absolute = {NOISE} }}
constraints.toxic = {{ holds = "plasma < {LIMIT}", risk = {RISK} }}
assays.blood = {{ price = 1, observe = "plasma", times = {TIMES.tolist()}, repeat = {ORDERS} }}
[perturbations.oral]
price = 0
steps = {{ at = 0, add = {{ gut = "dose" }} }}
vary.dose = {{ bounds = [1, 2000] }}
"""


def peak(dose: float, patients: np.ndarray) -> np.ndarray:
    ka, k, volume = patients.T
    return np.asarray(dose / volume * (k / ka) ** (k / (ka - k)))


def curve(dose: float, patients: np.ndarray) -> np.ndarray:
    ka, k, volume = patients.T[..., None]
    return np.asarray(dose / volume * ka / (ka - k) * (np.exp(-k * TIMES) - np.exp(-ka * TIMES)))


def orders(patients: int) -> np.ndarray:
    """[patient, order, kind]: the true peak, and the exact probability of too high a one as things stood."""
    population = MEDIANS * 10 ** np.random.default_rng(10**6).normal(0, WIDTH, (DRAWS, 3))
    problem, work = load(MODEL, CAMPAIGN).problem, Work(InProcess())
    found = np.empty((patients, ORDERS, 2))
    for patient in range(patients):
        rng, settings = np.random.default_rng(patient), Settings(patient, version_space=MEMBERS)
        truth, weights = MEDIANS * 10 ** rng.normal(0, WIDTH, 3), np.ones(DRAWS)
        data, belief = [], None
        for order in range(ORDERS):
            posterior = Posterior(problem, data)
            belief = learn(posterior, belief, settings, (patient, order, 0), work)
            rivals = [Rival("", 1.0, posterior, belief)]
            advice = advise(rivals, Situation(1), lambda s=settings: s, (patient, order, 1), work)  # type: ignore[misc]
            assert advice
            experiment = find_experiment(problem, "oral/blood", advice["chosen"][0]["settings"])
            dose = float(np.asarray(experiment.settings["dose"]))
            found[patient, order] = (
                peak(dose, truth),
                np.average(peak(dose, population) > LIMIT, weights=weights),
            )
            values = rng.normal(curve(dose, truth), NOISE)
            weights = weights * np.exp(-0.5 * (((curve(dose, population) - values) / NOISE) ** 2).sum(axis=1))
            readings = Readings(*map(np.array, ("oral", "plasma", TIMES, values, 0)))
            data = [*data, to_data_set(problem, experiment, readings, f"order {order}")]
    return found


def measure(quick: bool) -> str:
    found, risks = np.moveaxis(orders(4 if quick else PATIENTS), 2, 0)
    broken = int((found > LIMIT).sum())
    interval = stats.binomtest(broken, found.size).proportion_ci()
    medians = " and then ".join(f"{share:.0%}" for share in np.median(found, axis=0) / LIMIT)
    share = f"{broken / found.size:.1%} (95% interval {interval.low:.1%} to {interval.high:.1%})"
    return f"""## Constraints

{len(found)} simulated patients, drawn from the prior, each get {ORDERS} oral doses that the search chooses,
with {MEMBERS} members. The peak lies between the readings. Its limit is {LIMIT}, at a risk of {RISK:.0%}.

Of the {found.size} orders, {broken} broke the limit: {share}.
By importance sampling, an order's probability of breaking it was {risks.mean():.1%} on average, and at most
{risks.max():.1%}. The median true peak was {medians} of the limit.
"""
