"""A problem's experiments, as the starting points of a campaign's perturbations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step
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

    def of(self, condition: str, recipe: Recipe, model: Model, preequilibrate: bool) -> "ConditionStart":
        stated = self.stated[condition]
        treatments = self.treatments if stated.preequilibrate else frozenset()
        return ConditionStart(stated, self.version, treatments, recipe, model, preequilibrate)


@dataclass(frozen=True, eq=False)
class ConditionStart:
    """A perturbation's own `recipe`, on top of one experiment as the tables state it."""

    stated: Protocol
    version: int
    treatments: frozenset[str]
    recipe: Recipe
    model: Model
    preequilibrate: bool
    _made: dict[tuple[Change, ...], Protocol] = field(default_factory=dict)  # each dose of a series asks

    @property
    def in_tables(self) -> frozenset[str]:
        return self.treatments.union(change.target for change in self.stated.all_changes)

    def protocol(self, changes: tuple[Change, ...]) -> Protocol:
        """With these in place of the recipe's changes.

        New values of what the tables set go in first, since version 1 derives others from them.
        """
        if changes not in self._made:
            in_tables = self.in_tables
            base = with_changes(self.stated, [c for c in changes if c.target in in_tables], self.treatments)
            if self.version == 1:
                base = version1.completed(base, self.model)
            others = replace(self.recipe, changes=tuple(c for c in changes if c.target not in in_tables))
            self._made[changes] = on_top_of(base, others, self.preequilibrate)
        return self._made[changes]

    def updated(self, protocol: Protocol, changes: tuple[Change, ...]) -> Protocol:
        """As if the recipe had had these changes. What the protocol has gained since then stays."""
        old, new = self.protocol(self.recipe.changes), self.protocol(changes)
        steps = {step.time: step.changes for step in protocol.steps}
        old_steps = {step.time: step.changes for step in old.steps}
        for step in new.steps:
            steps[step.time] = _updated(steps.get(step.time, ()), old_steps.get(step.time, ()), step.changes)
        return replace(
            protocol,
            changes=_updated(protocol.changes, old.changes, new.changes),
            steps=tuple(Step(time, steps[time]) for time in sorted(steps)),
        )


def _updated(made: Iterable[Change], old: tuple[Change, ...], new: Iterable[Change]) -> tuple[Change, ...]:
    differing = {change.target: change for change in new if change not in old}
    return tuple(({change.target: change for change in made} | differing).values())


def treatments_in(protocols: Mapping[str, Protocol], model: Model) -> frozenset[str]:
    """Version 1's wide table repeats a genotype in the second condition, which changes nothing."""
    found: set[str] = set()
    for protocol in (each for each in protocols.values() if each.preequilibrate):
        at_rest = {**model.initial, **{change.target: change.value for change in protocol.changes}}
        later: list[Change] = [change for step in protocol.steps for change in step.changes]
        found.update(c.target for c in later if c.target in model.driven or c.value is not at_rest[c.target])
    return frozenset(found)
