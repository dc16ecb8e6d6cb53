"""The one symbolic form of every kind of model."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from engine import limits
from engine.errors import InputError, nearest
from engine.model.definitions import reachable
from engine.model.expr import ONE, TIME, Expr, number, symbol, symbols_in
from engine.model.functions import Function
from engine.model.protocol import Protocol
from engine.model.system import Event


@dataclass(frozen=True)
class Species:
    """Its symbol means its concentration, or with `is_amount` its amount."""

    compartment: str
    is_amount: bool


@dataclass(frozen=True, eq=False)
class Model:
    """Every quantity is in `rules`, or else in `initial`, where None means that it has no value yet.

    `rules` hold at all times, and include each reaction's rate. `rates` are derivatives of symbols; `flows`
    are derivatives of the amounts of the species that reactions change. Names with "@" are hidden.
    """

    name: str
    initial: Mapping[str, Expr | None]
    rates: Mapping[str, Expr] = field(default_factory=dict)
    flows: Mapping[str, Expr] = field(default_factory=dict)
    rules: Mapping[str, Expr] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    species: Mapping[str, Species] = field(default_factory=dict)
    compartments: tuple[str, ...] = ()
    reactions: tuple[str, ...] = ()
    functions: Mapping[str, Function] = field(default_factory=dict)
    sbml: str | None = None
    files: tuple[Path, ...] = ()
    time_unit: str | None = None  # such as "min" or "1800 s"; None if the model states none
    constraints: Mapping[str, Expr] = field(default_factory=dict)  # by name; each is 1 while it holds, else 0
    # For what differs between subjects or results: its value there, with its own symbol as the typical value.
    as_varied: Mapping[str, Expr] = field(default_factory=dict)

    @classmethod
    def from_equations(cls, name: str, initial: Mapping[str, Expr], rates: Mapping[str, Expr]) -> Model:
        """Plain ODEs. Names in `initial` without a rate are parameters, as are names only used."""
        used = [n for n in symbols_in([*initial.values(), *rates.values()]) if n != TIME.name]
        return cls(name, {n: initial.get(n) for n in (*initial, *rates, *used)}, dict(rates))

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(name for name in (*self.initial, *self.rules) if not name.startswith("@"))

    @cached_property
    def driven(self) -> frozenset[str]:
        """What rates, reactions and events change."""
        assigned = (name for event in self.events for name, _ in event.assignments)
        return frozenset((*self.rates, *self.flows, *assigned))

    @cached_property
    def diluted(self) -> frozenset[str]:
        """Concentrations that follow from an amount and a volume that is not fixed."""
        return frozenset(
            name
            for name, species in self.species.items()
            if not (species.is_amount or name in self.rules or name in self.rates)
            and (species.compartment in self.driven or species.compartment in self.rules)
        )

    @cached_property
    def changing(self) -> frozenset[str]:
        """All that depends on time, with reactions' rates and time itself."""
        volumes = {name: symbol(self.species[name].compartment) for name in self.diluted}
        users: dict[str, list[str]] = {}
        for name, formula in {**self.rules, **volumes}.items():
            for used in symbols_in([formula]):
                users.setdefault(used, []).append(name)
        found, queue = set(), [TIME.name, *self.driven]
        while queue:
            name = queue.pop()
            found.add(name)
            queue.extend(users.pop(name, ()))
        return frozenset(found)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The quantities that change in time, without reactions' rates."""
        shown = self.changing.difference(self.reactions)
        return tuple(name for name in self.symbols if name in shown)

    @cached_property
    def parameters(self) -> dict[str, float]:
        """Constants that are not computed from others, with their values: NaN where there is none."""
        others = {*self.driven, *self.species, *self.compartments}
        return {
            name: math.nan if value is None else value.value
            for name, value in self.initial.items()
            if name not in others and (value is None or value.is_number)
        }

    def volume(self, name: str) -> Expr:
        """What a quantity's symbol is multiplied by to give its amount."""
        species = self.species.get(name)
        return symbol(species.compartment) if species and not species.is_amount else ONE

    def formula(self, text: str, extra_names: Collection[str] = ()) -> Expr:
        from engine.model.formula import parse_formula  # libsbml is slow to import, and workers need none

        if text in self._names or text in extra_names:
            return symbol(text)
        calls: dict[str, Callable[..., Expr]] = {"amount": self._amount, "concentration": self._concentration}
        calls.update(self.functions)
        return parse_formula(text, self._names.union(extra_names) if extra_names else self._names, calls)

    def with_parameters(self, values: Mapping[str, float]) -> Model:
        """With these values of parameters, or initial values of variables. New names become parameters."""
        self.check_settable(values)
        return replace(self, initial={**self.initial, **{n: number(v) for n, v in values.items()}})

    def acts_on_dynamics(self, name: str) -> bool:
        return name in self._dynamic_names

    def check_settable(self, names: Collection[str]) -> None:
        for name in names:
            if name in self.rules:
                raise InputError(f"'{name}' is computed by a rule of the model, so it can only be scaled")

    def check(self, protocol: Protocol) -> None:
        placed = protocol.placed()
        if (count := len(placed.steps) + len(placed.timed)) > limits.STEPS:
            raise InputError(f"{count:,} steps are more than the limit of {limits.STEPS:,}")
        infusions = [step for step in placed.timed if step.at.is_number]
        for time in (*(step.time for step in placed.steps), *(step.at.value for step in infusions)):
            if not protocol.start <= time < math.inf:
                raise InputError(f"a step at {time:g} is not at a time from {protocol.start:g} on")
        for step in placed.timed:
            if step.over.is_number and not 0 <= step.over.value < math.inf:
                raise InputError(f"nothing can be added over a time of {step.over.value:g}")
        for change in protocol.all_changes:
            if change.target not in self._names:
                raise InputError(f"the model has no '{change.target}'.{nearest(change.target, self.symbols)}")
            if change.kind != "scale":
                self.check_settable([change.target])

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.symbols)

    @cached_property
    def _dynamic_names(self) -> set[str]:
        formulas = [
            *self.rates.values(),
            *self.flows.values(),
            *map(self.volume, (*self.flows, *self.diluted)),
        ]
        formulas += [formula for event in self.events for formula in event.formulas]
        starts = {name: value for name, value in self.initial.items() if value is not None}
        return reachable([*self.driven, *symbols_in(formulas)], starts, self.rules)

    def _amount(self, *arguments: Expr) -> Expr:
        name = self._only_name("amount", arguments)
        return symbol(name) * self.volume(name)

    def _concentration(self, *arguments: Expr) -> Expr:
        name = self._only_name("concentration", arguments)
        species = self.species.get(name)
        return symbol(name) / symbol(species.compartment) if species and species.is_amount else symbol(name)

    def _only_name(self, call: str, arguments: tuple[Expr, ...]) -> str:
        """What is no species is in no compartment, so it is its own amount and concentration."""
        if len(arguments) != 1 or arguments[0].name not in self._names:
            raise InputError(f"{call}() takes the name of one species")
        return arguments[0].name
