"""Rearranges a model so that PEtab's two tables can drive it.

PEtab wants each quantity either in the parameter table or in the conditions, never in both; the table holds
no initial values; and no condition may touch a rule's target.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from engine.exchange.export.text import RESERVED
from engine.fit.space import Space
from engine.model.expr import ONE, Expr, substitute, symbol
from engine.model.model import Model
from engine.model.protocol import Change, Protocol
from engine.model.system import Event
from engine.problem.petab.names import BLANKS, IDENTIFIER, Identifiers
from engine.problem.problem import Unknown


@dataclass(frozen=True, eq=False)
class ModelLayout:
    """`model` is the rearranged model. Some of its quantities have new names, which `renamed` gives.
    `factors` names the parameter that multiplies each rule that is scaled.

    `entries` gives the table's name for each column of the version space.
    """

    model: Model
    renamed: dict[str, str]
    factors: dict[str, str]
    entries: dict[str, str]
    unknowns: tuple[Unknown, ...]
    perturbed: frozenset[str]

    def name(self, quantity: str) -> str:
        return self.factors.get(quantity) or self.renamed.get(quantity, quantity)

    def formula(self, formula: Expr) -> Expr:
        return substitute([formula], self._symbols)[0] if self.renamed else formula

    @cached_property
    def _symbols(self) -> dict[Expr, Expr]:
        return {symbol(old): symbol(new) for old, new in self.renamed.items()}

    def change(self, change: Change) -> Change:
        return Change(self.name(change.target), change.kind, self.formula(change.value))

    def links(self, data_set: str) -> dict[str, Expr]:
        """The quantities that take their value from a table entry of another name."""
        links = {}
        for unknown in self.unknowns:
            entry = self.entries.get(f"{unknown.name}[{data_set}]" if unknown.per_result else unknown.name)
            if entry and entry != self.name(unknown.name):
                links[self.name(unknown.name)] = symbol(entry)
        return links


def lay_out(
    model: Model, space: Space, protocols: Sequence[Protocol], identifiers: Identifiers
) -> ModelLayout:
    targets = dict.fromkeys(change.target for protocol in protocols for change in protocol.all_changes)
    variables = {*model.driven, *model.species, *model.compartments}
    names = dict.fromkeys((*model.initial, *model.symbols, *(unknown.name for unknown in space.of_problem)))
    renamed = {name: identifiers.new(name) for name in names if not _is_usable(name)}
    entries = {}
    for column, unknown in zip(space.names, space.unknowns, strict=True):
        if unknown.per_result or column in variables:
            entries[column] = identifiers.new(column if unknown.per_result else f"{column}_initial")
        else:
            entries[column] = renamed.get(column, column)
            if column in targets:
                renamed[column] = identifiers.new(f"{column}_in_effect")
    factors = {name: identifiers.new(f"{name}_factor") for name in targets if name in model.rules}
    layout = ModelLayout(model, renamed, factors, entries, space.of_problem, frozenset(targets))
    return replace(layout, model=_rearranged(model, layout))


def _is_usable(name: str) -> bool:
    """A chain's states may be called anything, and to the petab library the species NA is a blank cell."""
    return bool(IDENTIFIER.fullmatch(name)) and name not in BLANKS and name.lower() not in RESERVED


def _rearranged(model: Model, layout: ModelLayout) -> Model:
    def new(name: str) -> str:
        return layout.renamed.get(name, name)

    def formulas(by_name: Mapping[str, Expr]) -> dict[str, Expr]:
        return {new(name): layout.formula(formula) for name, formula in by_name.items()}

    def event(old: Event) -> Event:
        assignments = tuple(formulas(dict(old.assignments)).items())
        return replace(old, trigger=layout.formula(old.trigger), assignments=assignments)

    initial = {new(name): value and layout.formula(value) for name, value in model.initial.items()}
    initial = {name: value for name, value in initial.items() if name not in layout.entries.values()}
    rules = formulas(model.rules)
    for name, factor in layout.factors.items():
        rules[new(name)] *= symbol(factor)
    return replace(
        model,
        initial=initial | dict.fromkeys(layout.factors.values(), ONE),
        rates=formulas(model.rates),
        flows=formulas(model.flows),
        rules=rules,
        events=tuple(map(event, model.events)),
        species={new(name): replace(s, compartment=new(s.compartment)) for name, s in model.species.items()},
        compartments=tuple(map(new, model.compartments)),
        reactions=tuple(map(new, model.reactions)),
    )
