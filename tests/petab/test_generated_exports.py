"""Generated campaigns are exported. The library's linter passes, and the likelihood is the closed form's."""

import json
import tempfile
import warnings
from dataclasses import dataclass
from math import exp
from pathlib import Path

import antimony
import libsbml
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from petab import v1, v2
from scipy import stats

from engine.exchange.evaluate import evaluate_nominal
from engine.exchange.export.write import export_problem
from engine.fit.posterior import Posterior
from engine.problem.campaign import load_campaign
from engine.problem.petab.load import load_petab

# dA/dt = feed - n k A, where n is a stoichiometry.
MODEL = (
    "species {A}; make: -> {A}; {feed}; J: {n} {A} -> ; {k} * {A}; {A} = 3; {feed} = 1; {n} = 2; {k} = 0.2"
)
IN_MODEL = {"A": 3.0, "feed": 1.0, "n": 2.0, "k": 0.2}
NOMINAL = {"A": 4.0, "feed": 0.7, "n": 1.5, "k": 0.4}
TIMES, READINGS = [0, 1, 2, 4], [3.5, 2.5, 2.0, 1.0]
AWKWARD = ["NA", "null", "None", "NULL"]
NOISES = {
    "absolute = 0.5": lambda x: stats.norm.logpdf(READINGS, x, 0.5),
    "absolute = 0.3, relative = 0.2": lambda x: stats.norm.logpdf(READINGS, x, np.hypot(0.3, 0.2 * x)),
    "log10_sd = 0.2": lambda x: stats.lognorm.logpdf(READINGS, 0.2 * np.log(10), scale=x),
}


@dataclass(frozen=True)
class Perturbation:
    """A change is a kind, a quantity and a number."""

    change: tuple[str, str, float] | None = None
    step: tuple[float, tuple[str, str, float]] | None = None
    preequilibrate: bool = False

    def keys(self, names):
        def written(kind, quantity, value):
            return f"{kind}.{names[quantity]} = {value}"

        keys = ["price = 0", f"preequilibrate = {json.dumps(self.preequilibrate)}"]
        keys += [written(*self.change)] if self.change else []
        keys += [f"steps = [{{ at = {self.step[0]}, {written(*self.step[1])} }}]"] if self.step else []
        return ", ".join(keys)

    def amount(self, values, time):
        def changed(now, kind, quantity, value):
            return now | {
                quantity: {"set": value, "scale": now[quantity] * value, "add": now[quantity] + value}[kind]
            }

        def after(now, span):
            rest = now["feed"] / (now["n"] * now["k"])
            return now | {"A": rest + (now["A"] - rest) * exp(-now["n"] * now["k"] * span)}

        now = changed(values, *self.change) if self.change else values
        now = after(now, np.inf) if self.preequilibrate else now
        if self.step and (self.step[0] < time or self.step[0] == 0):
            now, time = changed(after(now, self.step[0]), *self.step[1]), time - self.step[0]
        return after(now, time)["A"]


def changes(*kinds):
    return st.tuples(st.sampled_from(kinds), st.sampled_from(list(IN_MODEL)), st.sampled_from([0.5, 2.5]))


perturbations = st.builds(
    Perturbation,
    st.none() | changes("set", "scale"),
    st.none() | st.tuples(st.sampled_from([0, 1, 1.5]), changes("set", "scale", "add")),
    st.booleans(),
)
labels = st.sampled_from([*AWKWARD, "nan", "true", "k", "2x", "wild-type", "obs_A"])


def write_campaign(folder, names, unknowns, menu, noise, level):
    antimony.clearPreviousLoads()
    assert antimony.loadAntimonyString(MODEL.format(**names)) >= 0, antimony.getLastError()
    document = libsbml.readSBMLFromString(antimony.getSBMLString(antimony.getMainModuleName()))
    assert document.setLevelAndVersion(*level, False)
    (folder / "model.xml").write_text(libsbml.writeSBMLToString(document))
    data = [f'{{ file = "{k}.csv", perturbation = "{label}" }}' for k, label in enumerate(menu)]
    for k in range(len(menu)):
        rows = "".join(f"{time + 0.0},{value},{k}\n" for time, value in zip(TIMES, READINGS, strict=True))
        (folder / f"{k}.csv").write_text(f"time,y,replicate\n{rows}")
    lines = ['model = "model.xml"', f"data = [{', '.join(data)}]", f"noise = {{ {noise} }}"]
    lines += [f'observables.y = "{names["A"]}"']
    lines += [f"parameters.{names[name]} = {{ bounds = [0.01, 10] }}" for name in unknowns]
    lines += [f"perturbations.{label} = {{ {each.keys(names)} }}" for label, each in menu.items()]
    (folder / "campaign.toml").write_text("\n".join(lines))
    return folder / "campaign.toml"


def lint(path, version):
    with warnings.catch_warnings(action="ignore"):
        if version == 1:
            assert not v1.lint_problem(v1.Problem.from_yaml(path))
        else:
            assert not (issues := v2.Problem.from_yaml(path).validate()).has_errors(), str(issues)


@settings(
    max_examples=25,
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    awkward=st.dictionaries(st.sampled_from(list(IN_MODEL)), st.sampled_from(AWKWARD), max_size=1),
    unknowns=st.lists(st.sampled_from(list(IN_MODEL)), min_size=1, unique=True),
    menu=st.dictionaries(labels, perturbations, min_size=1, max_size=3),
    noise=st.sampled_from(list(NOISES)),
    level=st.sampled_from([(3, 2), (3, 1), (2, 4)]),
    version=st.sampled_from([None, 2]),
)
@example(
    {}, ["n"], {"null": Perturbation(), "NA": Perturbation(("set", "k", 0.5))}, "absolute = 0.5", (3, 2), 1
)
@example(
    {}, ["n"], {"null": Perturbation(("scale", "n", 2.5)), "NA": Perturbation()}, "absolute = 0.5", (3, 2), 2
)
def test_an_export_is_valid_and_has_the_campaigns_likelihood(awkward, unknowns, menu, noise, level, version):
    names = {name: name for name in IN_MODEL} | awkward
    values = IN_MODEL | {name: NOMINAL[name] for name in unknowns}
    nominal = {names[name]: NOMINAL[name] for name in unknowns}
    curves = [np.array([each.amount(values, time) for time in TIMES]) for each in menu.values()]
    expected = pytest.approx(sum(NOISES[noise](curve).sum() for curve in curves), rel=1e-5)
    with tempfile.TemporaryDirectory() as folder:
        problem = load_campaign(write_campaign(Path(folder), names, unknowns, menu, noise, level)).problem
        assert Posterior(problem, problem.data).evaluate(nominal).llh == expected
        exported = export_problem(problem, problem.data, nominal, version=version)
        path = exported.write(Path(folder, "export"))
        lint(path, exported.version)
        assert evaluate_nominal(load_petab(path)).llh == expected
