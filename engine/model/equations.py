"""A model as states and their rates, with its rules written out. Constants are still symbols."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from engine.model.definitions import resolve
from engine.model.expr import ONE, ZERO, Expr, substitute, symbol, symbols_in
from engine.model.model import Model
from engine.model.system import Event


def state(name: str) -> Expr:
    return symbol(f"@state:{name}")


def at_start(name: str) -> Expr:
    return symbol(f"@start:{name}")


def factor_on(name: str) -> Expr:
    """The hidden constant through which a rule's value is scaled."""
    return symbol(f"@scale:{name}")


class Equations:
    """A diluted species' state is its amount over its compartment's first size.

    So it is conserved like an amount, and tolerances apply to it as to a concentration.
    """

    def __init__(self, model: Model, also_states: Collection[str]) -> None:
        self.model = model
        names = {*model.driven, *model.diluted, *also_states}
        self.states = {name: state(name) for name in model.initial if name in names}
        meanings = {name: state(name) / self._growth(name) for name in self.states}
        self._meanings = resolve({**model.rules, **meanings})
        self._concentrations = [
            n for n in self.states if model.volume(n) is not ONE and n not in model.diluted
        ]

    def write_out(self, formulas: Iterable[Expr]) -> list[Expr]:
        return substitute(formulas, self._meanings)

    def rates(self) -> list[Expr]:
        return self.write_out(map(self._rate, self.states))

    def event(self, event: Event) -> Event:
        """An event keeps amounts: it assigns concentrations first, and then resizes compartments."""
        names = [name for name, _ in event.assignments]
        trigger, priority, *values = self.write_out(
            [event.trigger, event.priority or ZERO, *(value for _, value in event.assignments)]
        )
        assigned = [state(name).name for name in names]
        rescalings = [
            (n, self.write_out([self._growth(n)])[0], ONE) for n in names if n in self.model.diluted
        ]
        for name, volume in self._volumes(self._concentrations).items():
            if not set(assigned).isdisjoint(symbols_in([volume])):
                rescalings.append((name, volume, volume))
        return replace(
            event,
            trigger=trigger,
            priority=event.priority and priority,
            assignments=tuple(zip(assigned, values, strict=True)),
            rescalings=tuple((state(name).name, times, over) for name, times, over in rescalings),
        )

    def jump(
        self, values: Mapping[str, Expr], before: Mapping[Expr, Expr], after: Mapping[Expr, Expr]
    ) -> dict[str, Expr]:
        """The states that a step changes, given the quantities' new values and the constants around it.

        As in PEtab, a step that resizes a compartment keeps the concentrations in it.
        """
        jumps = {name: value for name, value in values.items() if name in self.states}
        after = {**after, **{state(name): value for name, value in jumps.items()}}
        for name in self.model.diluted:
            if name in values or self._is_resized(name, values):
                value = values.get(name) or substitute(self.write_out([symbol(name)]), before)[0]
                jumps[name] = value * substitute(self.write_out([self._growth(name)]), after)[0]
        return jumps

    def _is_resized(self, name: str, targets: Collection[str]) -> bool:
        compartment = self.model.species[name].compartment
        return compartment in targets or factor_on(compartment).name in targets

    def _volumes(self, names: list[str]) -> dict[str, Expr]:
        return dict(zip(names, self.write_out(map(self.model.volume, names)), strict=True))

    def _growth(self, name: str) -> Expr:
        """A state over the quantity that it stands for."""
        if name not in self.model.diluted:
            return ONE
        return self.model.volume(name) / at_start(self.model.species[name].compartment)

    def _rate(self, name: str) -> Expr:
        if name not in self.model.flows:
            return self.model.rates.get(name, ZERO)
        if name in self.model.diluted:
            return self.model.flows[name] / at_start(self.model.species[name].compartment)
        return self.model.flows[name] / self.model.volume(name)
