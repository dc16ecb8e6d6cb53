"""Perturbations crossed with [assays] become the menu."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError
from engine.model.expr import ZERO, Expr, symbol, symbols_in
from engine.model.protocol import Protocol, input_symbol
from engine.problem import vary, words
from engine.problem.keys import matching, under
from engine.problem.observation import Noise, Series
from engine.problem.perturbations import Perturbation, Perturbations
from engine.problem.problem import Experiment
from engine.problem.readouts import Readout, Readouts
from engine.problem.schema.menu import AssaySpec, ReadingSpec
from engine.problem.scope import Scope
from engine.problem.setting import Setting, Values
from engine.record.money import total


class Menu:
    """Builds experiments so that those which read the same curve hold the same Series."""

    def __init__(self, scope: Scope, perturbations: Perturbations, readouts: Readouts) -> None:
        self.scope, self._perturbations, self.readouts = scope, perturbations, readouts
        self.conditions = perturbations.conditions
        self._grids: dict[bytes, Floats] = {}
        self._series: dict[tuple[str, Readout, int, int], Series] = {}

    def experiments(self, assays: Mapping[str, AssaySpec]) -> dict[str, Experiment]:
        self._check_size(assays)
        experiments: dict[str, Experiment] = {}
        for name, assay in assays.items():
            with under("assays", name):
                offers = [self.reveal(name, assay)] if assay.reveal else self._offers(name, assay)
                for experiment in offers:
                    if experiments.setdefault(experiment.id, experiment) is not experiment:
                        raise InputError(f"two experiments would have the id {experiment.id!r}.")
        return experiments

    def curves(self, perturbation: str, spec: ReadingSpec, values: Values) -> tuple[Series, ...]:
        """For what is read without a purchase, under these values."""
        readouts, sweep = self.readouts.measured(spec), vary.fixed_sweep(spec.series)
        curves = self._curves(perturbation, readouts, self._grid(spec, len(readouts)))
        with under("set"):
            curves = [self.conditions.series(series, values) for series in curves]
        with under("series"):
            curves = self.conditions.across(curves, sweep)
        self.conditions.require_all(curves, "Give it as set = { {} = VALUE }.")
        return tuple(curves)

    def reveal(self, name: str, assay: AssaySpec) -> Experiment:
        with under("reveal"):
            unknowns = self.scope.unknowns
            found = [matching(key, unknowns, "an unknown in [parameters]") for key in assay.reveal]
            names = list(dict.fromkeys(itertools.chain(*found)))
            for fresh in (each for each in names if unknowns[each].per_result):
                raise InputError(f"{fresh!r} is new for each result, so there is no one value to reveal.")
            for varied in (each for each in names if each in self.scope.model.as_varied):
                raise InputError(
                    f"{varied!r} varies, so there is no one value to reveal. Observe it instead."
                )
        noise = self.scope.noise(assay.noise) or Noise("exact")
        _limit_readings(len(names) * assay.replicates)
        times = np.zeros(assay.replicates)
        series = tuple(Series("", Protocol(), each, symbol(each), noise, times) for each in names)
        return Experiment(
            name, assay.price, series, words.reveal(names, assay), repeat=assay.repeat, assay=name
        )

    def _check_size(self, assays: Mapping[str, AssaySpec]) -> None:
        """By counting, before anything is built."""
        experiments = curves = 0
        for name, assay in assays.items():
            with under("assays", name):
                groups = [()] if assay.reveal else self._groups(assay)
                choices = math.comb(len(assay.observe), assay.choose) if assay.choose else 1
                choices *= len(assay.subjects)
                experiments += len(groups) * choices
                curves += (
                    sum(map(len, groups)) * choices * (assay.choose or len(assay.observe)) * _doses(assay)
                )
                if experiments > limits.EXPERIMENTS or curves > limits.READINGS:
                    raise InputError(
                        f"with this assay the menu passes the limit of {limits.EXPERIMENTS:,} experiments, "
                        f"or of {limits.READINGS:,} curves in all of them. Narrow 'choose', or add 'only'."
                    )

    def _groups(self, assay: AssaySpec) -> Sequence[Sequence[str]]:
        """The perturbations of each purchase."""
        offered = self._perturbations.offered
        with under("together"):
            for lane in itertools.chain(*assay.together):
                self._perturbations.named(lane)
        with under("only"):
            found = [matching(key, offered, "a perturbation") for key in assay.only]
        return assay.together or [[name] for name in dict.fromkeys(itertools.chain(*found)) or offered]

    def _offers(self, name: str, assay: AssaySpec) -> Iterator[Experiment]:
        readouts, groups = self.readouts.measured(assay), self._groups(assay)
        size = assay.choose or len(readouts)
        chosen_times = vary.chosen_times(assay)
        with under("series"):
            sweep, chosen_doses = vary.swept(assay.series)
        vary.joined([*chosen_times, *chosen_doses])
        choices = _choices(readouts, size, assay)
        if assay.is_window:
            assay = assay.model_copy(update={"times": np.ravel(chosen_times[0].placeholder).tolist()})
        times = self._grid(assay, size * max(map(len, groups)))
        paid_times = assay.choose_times or len(set(assay.times))
        _limit_readings(len(times) * size * max(map(len, groups)) * _doses(assay) * max(assay.subjects))
        of_a_subject = total([assay.price_per_subject, *[assay.price_per_time] * paid_times])
        for group, subjects in itertools.product(groups, assay.subjects):
            own_price = total([assay.price, *[of_a_subject] * subjects])
            parts = [self._perturbations.offered[lane] for lane in group]
            plain = [self._curves(lane, readouts, times, subjects) for lane in group]
            with under("series"):
                lanes = [[self.conditions.across([series], sweep) for series in lane] for lane in plain]
            varied = (each for part in parts for each in part.recipe.varied if each.name not in sweep)
            free = vary.joined([*varied, *chosen_doses, *chosen_times])
            price, formula = _price(own_price, parts, free, sweep)
            setups = tuple(dict.fromkeys(setup for part in parts for setup in part.setups))
            stem, opening = f"{_group_label(group)}/{name}", words.lanes([part.words for part in parts])
            opening += words.whom(assay, subjects)
            size_suffix = f":n{subjects}" if len(assay.subjects) > 1 else ""
            for choice, suffix, closing in choices:
                series = tuple(each for lane in lanes for index in choice for each in lane[index])
                yield Experiment(
                    stem + suffix + size_suffix,
                    price,
                    series,
                    opening + closing,
                    setups,
                    assay.repeat,
                    name,
                    free,
                    sweep=sweep,
                    price_formula=formula,
                )

    def _grid(self, spec: ReadingSpec, curves: int) -> Floats:
        _limit_readings(len(spec.times) * spec.replicates * curves * _doses(spec))
        times = np.repeat(spec.times, spec.replicates) + 0.0
        times.flags.writeable = False
        shared = self._grids.setdefault(times.tobytes(), times)
        if shared is times and sum(map(len, self._grids.values())) > limits.READINGS:
            raise InputError(f"the assays together have more times than the limit of {limits.READINGS:,}.")
        return shared

    def _curves(
        self, perturbation: str, readouts: Sequence[Readout], times: Floats, subjects: int = 1
    ) -> list[Series]:
        protocol = self._perturbations.named(perturbation).protocol
        return [
            self._series.setdefault(
                (perturbation, readout, id(times), subjects),
                replace(readout.series(perturbation, protocol, times), subjects=subjects),
            )
            for readout in readouts
        ]


def _doses(spec: ReadingSpec) -> int:
    return math.prod(series.choose or len(series.values) for series in spec.series.values())


def _price(
    own: float, parts: Sequence[Perturbation], free: Sequence[Setting], swept: Collection[str]
) -> tuple[float, Expr | None]:
    """The least price, and its formula if it depends on settings."""
    fixed = total([own, *(part.price for part in parts)])
    varying = sum((part.varying_price for part in parts), ZERO)
    if varying is ZERO:
        return fixed, None
    for name in (name for name in swept if input_symbol(name).name in symbols_in([varying])):
        raise InputError(f"a perturbation's price depends on {name!r}, which has many values in this series.")
    return vary.least_price(varying + fixed, free), varying + fixed


def _limit_readings(count: int) -> None:
    if count > limits.READINGS:
        raise InputError(f"one result would have more readings than the limit of {limits.READINGS:,}.")


def _group_label(group: Sequence[str]) -> str:
    return ("," if any("+" in lane for lane in group) else "+").join(group)


def _choices(
    readouts: Sequence[Readout], size: int, assay: AssaySpec
) -> list[tuple[tuple[int, ...], str, str]]:
    """Each set of readouts on offer: their positions, and how they end its id and its description."""
    when, choices = words.when(assay), []
    for choice in itertools.combinations(range(len(readouts)), size):
        names = [readouts[index].name for index in choice]
        suffix = f":{'+'.join(names)}" if assay.choose else ""
        choices.append((choice, suffix, f", measure {words.listing(names)} at {when}"))
    return choices
