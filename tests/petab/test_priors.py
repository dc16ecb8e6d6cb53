"""Against the library's own distributions."""

import math

import numpy as np
import pytest
from petab.v1.priors import Prior
from petab.v2 import Parameter
from scipy import stats

from engine.fit.optimise.objective import Objective
from engine.fit.posterior import Posterior
from engine.problem.petab import priors
from engine.problem.petab.load import load_petab
from engine.problem.problem import Unknown


@pytest.mark.parametrize("bounds", [(1.0, 7.0), (0.0, math.inf)])
@pytest.mark.parametrize("family", priors.FAMILIES)
def test_version_2_priors_are_cut_at_the_bounds(family, bounds):
    numbers = [3.0, 8.0][: priors.FAMILIES[family][0]]
    unknown = priors.with_prior(Unknown("k", *bounds, log=bounds[0] > 0), priors.v2_density(family, numbers))
    theirs = Parameter(
        id="k", lb=bounds[0], ub=bounds[1], prior_distribution=family, prior_parameters=numbers
    )
    assert priors.log_density(unknown, 5) == pytest.approx(math.log(theirs.prior_dist.pdf(5.0)), abs=5e-15)
    assert priors.log_density(unknown, -1) == -math.inf
    again = priors.with_prior(unknown, priors.v2_density(*priors.v2_terms(unknown)))
    assert priors.log_density(again, 5) == pytest.approx(priors.log_density(unknown, 5))


@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
@pytest.mark.parametrize("kind", priors.V1_TYPES)
def test_version_1_priors_on_each_scale(petab_files, kind, scale):
    header = "parameterId parameterScale lowerBound upperBound estimate "
    header += "objectivePriorType objectivePriorParameters"
    (unknown,) = load_petab(
        petab_files(parameter=f"{header}\nk {scale} 0.1 30 1 {kind} 0.2;3")
    ).problem.unknowns
    theirs = Prior(kind, (0.2, 3), (0.1, 30), scale)
    assert unknown.log == (scale != "lin")
    assert priors.log_density(unknown, 2) == pytest.approx(math.log(theirs.pdf(2.0)))
    if unknown.density:
        again = priors.v1_density(*priors.v1_terms(unknown), "log10" if unknown.log else "lin")
        assert priors.log_density(priors.with_prior(unknown, again), 2) == pytest.approx(
            math.log(theirs.pdf(2.0))
        )


def test_one_prior_makes_the_others_uniform_in_version_2(petab_files):
    header = "parameterId lowerBound upperBound estimate priorDistribution priorParameters\n"
    path = petab_files(2, parameter=header + "k 1 5 true _ _\nu -inf inf true normal 0;1")
    assert priors.log_density(load_petab(path).problem.unknowns[0], 2) == pytest.approx(-math.log(4))


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("log-normal 0;0.5", stats.lognorm(0.5)),
        ("log-laplace -2;1", stats.loglaplace(1, scale=np.exp(-2))),
        ("log-uniform 0.5;10", stats.loguniform(0.5, 10)),
    ],
)
def test_the_best_fit_is_the_mode_of_the_values_own_density(petab_files, prior, density):
    path = petab_files(
        2,
        parameter="parameterId lowerBound upperBound estimate priorDistribution priorParameters\n"
        f"k 0.5 10 true {prior}",
        observable="observableId observableFormula noiseFormula\ny k 0.5",
        measurement="observableId time measurement\ny 1 2",
    )
    values = np.linspace(0.5, 3, 2501)
    mode = values[np.argmax(stats.norm.logpdf(2, values, 0.5) + density.logpdf(values))]
    problem = load_petab(path).problem
    cost = Objective(Posterior(problem, problem.data), as_stated=True).cost(np.log10(values)[:, None])
    assert values[np.argmin(cost)] == pytest.approx(mode, rel=2e-3)
