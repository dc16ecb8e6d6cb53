"""A problem's experiments, as the starting points of a campaign's perturbations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.model.model import Model
from engine.model.protocol import Change, Protocol
from engine.problem.petab import version1
from engine.problem.recipes import Recipe, on_top_of, with_changes


@dataclass(frozen=True)
class Starts:
    """`stated` has each experiment as the tables state it.

    `treatments` are the quantities that some experiment changes once its pre-equilibration is over.
    """

    stated: Mapping[str, Protocol]
    version: int
    treatments: frozenset[str]

    def protocol(self, name: str, recipe: Recipe, model: Model, preequilibrate: bool) -> Protocol:
        """New values of what the tables set go in first, since version 1 derives others from them."""
        base = self.stated[name]
        treatments = self.treatments if base.preequilibrate else frozenset()
        in_tables = treatments.union(change.target for change in base.all_changes)
        base = with_changes(base, [c for c in recipe.changes if c.target in in_tables], treatments)
        if self.version == 1:
            base = version1.completed(base, model)
        others = tuple(change for change in recipe.changes if change.target not in in_tables)
        return on_top_of(base, replace(recipe, changes=others), preequilibrate)


def treatments_in(protocols: Mapping[str, Protocol], model: Model) -> frozenset[str]:
    """Version 1's wide table repeats a genotype in the second condition, which changes nothing."""
    found: set[str] = set()
    for protocol in (each for each in protocols.values() if each.preequilibrate):
        at_rest = {**model.initial, **{change.target: change.value for change in protocol.changes}}
        later: list[Change] = [change for step in protocol.steps for change in step.changes]
        found.update(c.target for c in later if c.target in model.driven or c.value is not at_rest[c.target])
    return frozenset(found)
