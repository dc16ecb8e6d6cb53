"""Rearranges a model so that PEtab's two tables can drive it.

PEtab wants each quantity either in the parameter table or in the conditions, never in both; the table holds
no initial values; and no condition may touch a rule's target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.fit.space import Space
from engine.model.expr import ONE, Expr, substitute, symbol
from engine.model.model import Model
from engine.model.protocol import Change, Protocol
from engine.problem.petab.names import IDENTIFIER, Identifiers
from engine.problem.problem import Unknown


@dataclass(frozen=True, eq=False)
class Layout:
    """`model` is the rearranged model. Some of its quantities have new names, which `renamed` gives.
    `factors` names the parameter that multiplies each rule that is scaled.

    `entries` gives the table's name for each column of the version space.
    """

    model: Model
    renamed: dict[str, str]
    factors: dict[str, str]
    entries: dict[str, str]
    unknowns: tuple[Unknown, ...]

    def name(self, quantity: str) -> str:
        return self.factors.get(quantity) or self.renamed.get(quantity, quantity)

    def formula(self, formula: Expr) -> Expr:
        return substitute([formula], {symbol(old): symbol(new) for old, new in self.renamed.items()})[0]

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


def lay_out(model: Model, space: Space, protocols: Sequence[Protocol], identifiers: Identifiers) -> Layout:
    targets = dict.fromkeys(change.target for protocol in protocols for change in protocol.all_changes)
    variables = {*model.driven, *model.species, *model.compartments}
    # The states of a Markov chain may be called anything.
    renamed = {name: identifiers.new(name) for name in model.rates if not IDENTIFIER.fullmatch(name)}
    entries = {}
    for column, unknown in zip(space.names, space.unknowns, strict=True):
        if unknown.per_result or column in variables:
            entries[column] = identifiers.new(column if unknown.per_result else f"{column}_initial")
        else:
            entries[column] = column
            if column in targets:
                renamed[column] = identifiers.new(f"{column}_in_effect")
    factors = {name: identifiers.new(f"{name}_factor") for name in targets if name in model.rules}
    layout = Layout(model, renamed, factors, entries, space.of_problem)

    initial = {layout.name(name): value and layout.formula(value) for name, value in model.initial.items()}
    initial = {name: value for name, value in initial.items() if name not in entries.values()}
    rules = {name: layout.formula(rule) for name, rule in model.rules.items()}
    return replace(
        layout,
        model=replace(
            model,
            initial=initial | dict.fromkeys(factors.values(), ONE),
            rates={layout.name(name): layout.formula(rate) for name, rate in model.rates.items()},
            rules=rules | {name: rules[name] * symbol(factor) for name, factor in factors.items()},
        ),
    )
