"""The facts of a fit that a methods paragraph needs."""

from collections import Counter
from importlib.metadata import version

from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.model.expr import symbols_in
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.record.description import Description

_NOISES = {
    "normal": "normal",
    "laplace": "Laplace",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "binomial": "binomial",
    "count": "multinomial",
}
_DENSITIES = {
    "norm": "normal",
    "laplace": "Laplace",
    "cauchy": "Cauchy",
    "chi2": "χ²",
    "expon": "exponential",
}


def describe(posterior: Posterior, belief: Belief) -> Description:
    problem, space = posterior.problem, posterior.space
    noisy = [[m for m in each.measured if m.series.noise.distribution != "exact"] for each in posterior.data]
    measured = [each for own in noisy for each in own]
    noises = {each.series.noise for each in measured}
    levels = symbols_in(level for noise in noises for level in (noise.absolute, noise.relative))
    fitted = [unknown for unknown in space.free_unknowns if not unknown.deviation_of]
    in_population = set(problem.population.names) if problem.population else set()
    return Description(
        version=version("eden-plus"),
        states=len({*problem.model.rates, *problem.model.flows}),
        unknowns=len(fitted),
        revealed=len(space.revealed),
        priors=Counter(
            "smoothed from a population of parameter sets" if each.name in in_population else _prior(each)
            for each in fitted
        ),
        readings=sum(len(each.values) for each in measured),
        censored=sum(int((each.censored != 0).sum()) for each in measured),
        data_sets=sum(map(bool, noisy)),
        noise=sorted(set(map(_noise, noises))),
        noise_is_fitted=any(unknown.name in levels for unknown in problem.unknowns),
        drifting=list(belief.noise.get("correlation", {})),
        rtol=belief.accuracy.rtol,
    )


def _prior(unknown: Unknown) -> str:
    if (density := unknown.density) is None:
        return "log-uniform" if unknown.log else "uniform"
    return "log-" * density.of_log10 + _DENSITIES.get(density.name, density.name)


def _noise(noise: Noise) -> str:
    return "log-" * (noise.scale != "linear") + _NOISES[noise.distribution]
