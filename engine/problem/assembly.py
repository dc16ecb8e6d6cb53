"""The checked sections of a campaign file, put together into a Problem."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from engine.errors import InputError
from engine.model.expr import Expr
from engine.model.lower import lower
from engine.problem.aims import build_predictions, default_targets, named_targets
from engine.problem.assays import Menu
from engine.problem.constraints import build_constraints
from engine.problem.given import Simulated, build_simulated, read_data, start_experiments
from engine.problem.keys import is_glob, require, under
from engine.problem.observation import Series
from engine.problem.perturbations import Perturbations
from engine.problem.population import read_population
from engine.problem.problem import Population, Problem
from engine.problem.readouts import Readouts
from engine.problem.real_noise import build_real_noise
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.scope import Scope
from engine.problem.source import Source
from engine.problem.subjects import follow_subjects
from engine.problem.unknowns import build_unknowns
from engine.problem.variation import build_variations
from engine.tables.units import seconds_in

Locate = Callable[[str], Path]


def assemble(
    spec: CampaignSpec, source: Source, locate: Locate, default_title: str, lenient: bool = False
) -> tuple[Problem, Simulated | None, tuple[str, ...]]:
    population = _population(spec, source, locate)
    stated = build_unknowns(spec, source.model, source.unknowns, population)
    variations, model, unknowns = build_variations(spec, source.model, stated)
    scope = Scope(model, unknowns)
    perturbations, readouts = Perturbations(spec, source, scope), Readouts(spec, source, scope)
    menu = Menu(scope, perturbations, readouts)
    problem = Problem(
        title=spec.title or default_title,
        model=scope.model,
        unknowns=tuple(scope.unknowns.values()),
        targets=(),
        data=source.data,
        population=population,
        budget=spec.budget,
        noise=readouts.noise,
        perturbations={name: each.protocol for name, each in perturbations.offered.items()},
        observables=readouts.formulas(),
        experiments=menu.experiments(spec.assays),
        setup_prices=perturbations.setup_prices,
        predictions=build_predictions(spec.predictions, scope, perturbations, readouts),
        time_unit=_time_unit(spec, source),
        varied=perturbations.varied,
        starts=perturbations.starts,
        constraints=build_constraints(spec.constraints, scope, readouts.formulas(), perturbations.varied),
        variations=variations,
    )
    problem = replace(problem, units=_units(spec, problem))
    results = read_data(spec, problem, menu, locate, lenient)
    problem = replace(problem, data=(*source.data, *(data_set for data_set, _ in results)))
    problem, unseen = follow_subjects(spec, problem)
    if spec.real_noise:
        with under("real_noise"):
            problem = replace(problem, real_noise=build_real_noise(spec.real_noise, problem.data))
    lab = spec.simulated_lab
    with under("simulated_lab"):
        start = start_experiments(lab, spec, problem, menu) if lab else ()
    _check_declared_names(spec, source, scope)
    with under("simulated_lab"):
        simulated = build_simulated(lab, spec, source, problem, start) if lab else None
    curves = _all_series(problem, simulated)
    _check_values_are_given(curves, [each.margin for each in problem.constraints], scope)
    with under("targets"):
        targets = (
            named_targets(spec.targets, scope) if spec.targets else default_targets(curves, scope, variations)
        )
    notes = [*(source.chain.notes if source.chain else ()), *_left_to_the_model(source, perturbations)]
    notes += [*_replaced_priors(spec, population), *unseen]
    notes += [account for _, account in results]
    return replace(problem, targets=targets), simulated, tuple(notes)


def _time_unit(spec: CampaignSpec, source: Source) -> str | None:
    if spec.time_unit is None:
        return source.model.time_unit
    with under("time_unit"):
        seconds_in(spec.time_unit)
    return spec.time_unit


def _units(spec: CampaignSpec, problem: Problem) -> dict[str, str]:
    observed = {name: each.unit for name, each in spec.observables.items() if each.unit}
    varied = (setting.name for settings in problem.varied.values() for setting in settings)
    known = {*problem.model.symbols, *problem.observables, *varied, *(each.name for each in problem.unknowns)}
    for name, unit in spec.units.items():
        with under("units", name):
            if not spec.models:  # of rivals, only one need have it
                require(name, known, "a quantity of the model, an observable or a 'vary' name")
            if observed.get(name, unit) != unit:
                raise InputError(f"the observable has the unit '{observed[name]}'. Keep one.")
    return spec.units | observed


def _population(spec: CampaignSpec, source: Source, locate: Locate) -> Population | None:
    if spec.population is None:
        return None
    names = [*source.model.symbols, *spec.parameters, *(unknown.name for unknown in source.unknowns)]
    keys = [key for key, parameter in spec.parameters.items() if parameter.per]
    per_result = {name for name in names for key in keys if fnmatchcase(name, key)}
    varying = [name for name, parameter in spec.parameters.items() if parameter.between]
    per_result |= {name for name in varying if spec.parameters[name].value is not None}
    for name in varying:
        names += [f"sd_{name}"] * (not isinstance(spec.parameters[name].sd, float)) + [f"deviation_{name}"]
        per_result.add(f"deviation_{name}")
    with under("population"):
        return read_population(locate(spec.population), names, per_result, varying)


def _replaced_priors(spec: CampaignSpec, population: Population | None) -> Iterator[str]:
    keys = [key for key, parameter in spec.parameters.items() if parameter.median]
    columns = population.names if population else ()
    if names := [name for name in columns if any(fnmatchcase(name, key) for key in keys)]:
        yield f"The population is the prior of {', '.join(names)}, in place of any 'median' and 'log10_sd'."


def _check_declared_names(spec: CampaignSpec, source: Source, scope: Scope) -> None:
    """A name that the model lacks and no formula uses is a slip of the pen."""
    own = (set(source.model.symbols) - source.added) | {unknown.name for unknown in source.unknowns}
    lowest = {name: unknown.lower for name, unknown in scope.unknowns.items()}
    lowest |= {
        name: each.value
        for name, each in spec.parameters.items()
        if each.value is not None and not is_glob(name)
    }
    own |= {name for name, unknown in scope.unknowns.items() if unknown.deviation_of}
    own |= {f"sd_{name}" for name in scope.model.as_varied}
    for table, values in (("parameters", lowest), ("known", spec.known)):
        for name, value in values.items():
            with under(table, name):
                if name not in scope.used:
                    require(name, own, "in the model, and no formula uses it")
                if name in source.states:
                    raise InputError("a chain's probabilities must sum to 1: give them in 'start_state'.")
                source.check_rate(name, value)


def _left_to_the_model(source: Source, perturbations: Perturbations) -> Iterator[str]:
    """Where every PEtab condition sets a value, the model's own may be no more than a filler."""
    by_condition = [{change.target for change in each.changes} for each in source.conditions.values()]
    always_set = set.intersection(*by_condition) if by_condition else set()
    for name, each in perturbations.offered.items():
        if left := sorted(always_set - {change.target for change in each.protocol.changes}):
            yield (
                f"Under {name!r} the model's own value holds for {', '.join(left)}, which every condition "
                "of the PEtab problem sets. If that is not meant, give it a 'condition'."
            )


def _all_series(problem: Problem, simulated: Simulated | None) -> list[Series]:
    experiments = [*problem.experiments.values(), *(simulated.start if simulated else ())]
    curves = [series for experiment in experiments for series in experiment.series]
    curves += [series for prediction in problem.predictions for series in prediction.series]
    curves += [measured.series for data_set in problem.data for measured in data_set.measured]
    return list(dict.fromkeys(curves))


def _check_values_are_given(curves: list[Series], margins: list[Expr], scope: Scope) -> None:
    """Writing out the equations shows any symbol that has no value, before a run starts on them."""
    protocols = list({id(series.protocol): series.protocol for series in curves}.values())
    formulas = list(dict.fromkeys(series.formula for series in curves))
    try:
        lower(scope.model, list(scope.unknowns), protocols, formulas + margins)
    except InputError as error:
        raise InputError(f"{error}. A value goes in [known], and an unknown in [parameters].") from None
