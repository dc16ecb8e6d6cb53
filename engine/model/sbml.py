"""SBML levels 2 and 3 become a Model. What cannot be simulated correctly is refused by name."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import libsbml

from engine import limits
from engine.errors import InputError, nearest
from engine.files import placed
from engine.model.collector import collector_paused
from engine.model.definitions import in_dependency_order
from engine.model.expr import ONE, ZERO, Expr, apply, number, symbol, symbols_in
from engine.model.functions import RATE_PREFIX, truth
from engine.model.mathml import convert
from engine.model.model import Model, Species
from engine.model.sbml_document import read_document
from engine.model.sbml_functions import FunctionTable
from engine.model.sbml_units import time_unit
from engine.model.sbml_validity import check_validity
from engine.model.system import Event


@collector_paused()
def read_sbml(text: str, source: str | Path, from_antimony: bool = False) -> Model:
    """`source` names the text in messages, and other files are looked for beside it."""
    with placed(str(source)):
        document, flat_text, files = read_document(text, Path(source))
        check_validity(document.getModel())
        return _Reader(document.getModel(), from_antimony).read(Path(source).stem, flat_text, files)


class _Reader:
    def __init__(self, sbml: libsbml.Model, from_antimony: bool) -> None:
        self.sbml, self.from_antimony = sbml, from_antimony
        self.functions = FunctionTable(sbml)
        self._species_elements = {each.getId(): each for each in sbml.getListOfSpecies()}
        self.initial: dict[str, Expr | None] = {}
        self.species: dict[str, Species] = {}
        self.rules: dict[str, Expr] = {}
        self.rates: dict[str, Expr] = {}
        self.flows: dict[str, Expr] = {}
        self.constraints: dict[str, Expr] = {}

    def read(self, name: str, text: str, files: tuple[Path, ...]) -> Model:
        compartments = self._declare_all()
        if not self.initial:
            raise InputError("the model is empty")
        reactions = tuple(reaction.getId() for reaction in self.sbml.getListOfReactions())
        self._read_each(self.sbml.getListOfInitialAssignments(), "initial assignment of", self._read_start)
        self._read_each(self.sbml.getListOfRules(), "rule for", self._read_rule)
        self._read_each(self.sbml.getListOfReactions(), "reaction", self._read_reaction)
        events = self._read_each(self.sbml.getListOfEvents(), "event", self._read_event)
        self._read_each(self.sbml.getListOfConstraints(), "constraint", self._read_constraint)
        if self.from_antimony:  # which writes a constraint on a reaction's rate as its flux bounds
            self._read_each(self.sbml.getListOfReactions(), "reaction", self._read_flux_bounds)
        if len(self.rates) + len(self.flows) > limits.STATES:
            raise InputError(f"the model has more states than the limit of {limits.STATES:,}")
        self._define_rates_of(events)
        initial = {name: value for name, value in self.initial.items() if name not in self.rules}
        in_dependency_order({name: value or ZERO for name, value in (initial | self.rules).items()})
        model_id = self.sbml.getId()
        return Model(
            name if model_id in ("", "__main") else model_id,
            initial,
            self.rates,
            self.flows,
            self.rules,
            tuple(events),
            self.species,
            compartments,
            reactions,
            self.functions.definitions,
            text,
            files,
            time_unit(self.sbml),
            self.constraints,
        )

    @staticmethod
    def _read_each(elements: libsbml.ListOf, kind: str, read: Callable[..., Event | None]) -> list[Event]:
        results = []
        for position, element in enumerate(elements, 1):
            with placed(
                f"{kind} '{element.getId()}'" if element.getId() else f"{kind.split()[0]} {position}"
            ):
                results.append(read(element))
        return [result for result in results if result]

    def _declare(self, name: str, value: Expr | None) -> None:
        if name in self.initial:
            raise InputError(f"'{name}' is declared twice")
        self.initial[name] = value

    def _declare_all(self) -> tuple[str, ...]:
        compartments = {each.getId(): each for each in self.sbml.getListOfCompartments()}
        for species in self.sbml.getListOfSpecies():
            self._declare_species(species, compartments)
        for name, compartment in compartments.items():
            self._declare(name, number(compartment.getSize()) if compartment.isSetSize() else ONE)
        for parameter in self.sbml.getListOfParameters():
            self._declare(parameter.getId(), _value(parameter))
        for reaction in self.sbml.getListOfReactions():
            self._declare(reaction.getId(), None)
            for reference, _ in _references(reaction):
                if reference.isSetId():
                    self._declare(reference.getId(), _stoichiometry(reference))
        return tuple(compartments)

    def _declare_species(self, species: libsbml.Species, known: Mapping[str, libsbml.Compartment]) -> None:
        name, home = species.getId(), species.getCompartment()
        if home not in known:
            raise InputError(f"species '{name}': there is no compartment '{home}'.{nearest(home, known)}")
        is_point = known[home].getSpatialDimensionsAsDouble() == 0 and not known[home].isSetSize()
        is_amount = species.getHasOnlySubstanceUnits() or is_point
        self.species[name] = Species(home, is_amount)
        value = ZERO
        if species.isSetInitialAmount():
            value = number(species.getInitialAmount()) / (ONE if is_amount else symbol(home))
        elif species.isSetInitialConcentration():
            value = number(species.getInitialConcentration()) * (symbol(home) if is_amount else ONE)
        self._declare(name, value)

    def _look_up(self, name: str) -> Expr:
        if name not in self.initial:
            raise InputError(f"'{name}' is not declared.{nearest(name, self.initial)}")
        return symbol(name)

    def _math(self, element: libsbml.SBase | None, local: Mapping[str, Expr] | None = None) -> Expr | None:
        """None where the element or its formula is left out, which SBML allows."""
        if element is None or not element.isSetMath():
            return None
        return convert(element.getMath(), lambda n: (local or {}).get(n) or self._look_up(n), self.functions)

    def _read_start(self, assignment: libsbml.InitialAssignment) -> None:
        if value := self._math(assignment):
            self.initial[self._look_up(assignment.getSymbol()).name] = value

    def _read_rule(self, rule: libsbml.Rule) -> None:
        if not (value := self._math(rule)):
            return
        if rule.isAlgebraic():
            raise InputError("algebraic rules are not supported")
        name = self._look_up(rule.getVariable()).name
        if name in self.rules or name in self.rates:
            raise InputError("it has another rule")
        (self.rates if rule.isRate() else self.rules)[name] = value

    def _read_reaction(self, reaction: libsbml.Reaction) -> None:
        if reaction.isSetFast() and reaction.getFast():
            raise InputError("fast reactions are not supported")
        law = reaction.getKineticLaw()
        rate = self._math(law, self._promote(reaction.getId(), law)) if law is not None else None
        if rate is None and _references(reaction):
            raise InputError("it has no rate law")
        self.rules[reaction.getId()] = rate or ZERO
        for reference, sign in _references(reaction):
            self._add_flow(reference, sign, symbol(reaction.getId()))

    def _promote(self, reaction: str, law: libsbml.KineticLaw) -> dict[str, Expr]:
        """A local parameter k of the reaction R becomes R_k, so that it can be an unknown."""
        local = {}
        for parameter in map(law.getParameter, range(law.getNumParameters())):
            name = f"{reaction}_{parameter.getId()}"
            while name in self.initial:
                name += "_"
            self._declare(name, _value(parameter))
            local[parameter.getId()] = symbol(name)
        return local

    def _add_flow(self, reference: libsbml.SpeciesReference, sign: int, rate: Expr) -> None:
        name = reference.getSpecies()
        if name not in self.species:
            raise InputError(f"there is no species '{name}'.{nearest(name, self.species)}")
        count = self._math(reference.getStoichiometryMath())
        if reference.isSetId():
            if count:
                self.rules[reference.getId()] = count
            count = symbol(reference.getId())
        species = self._species_elements[name]
        if species.getBoundaryCondition() or species.getConstant():
            return
        if name in self.rules or name in self.rates:
            raise InputError(f"it changes '{name}', which has a rule and is not a boundary species")
        factor = species.getConversionFactor() or self.sbml.getConversionFactor()
        term = (count or _stoichiometry(reference)) * rate * (self._look_up(factor) if factor else ONE)
        flow = self.flows.get(name, ZERO)
        self.flows[name] = flow + term if sign > 0 else flow - term

    def _read_event(self, event: libsbml.Event) -> Event | None:
        if not (trigger := self._math(event.getTrigger())):
            return None
        if self._math(event.getDelay()) not in (None, ZERO):
            raise InputError("events with a delay are not supported")
        assignments = []
        for assignment in event.getListOfEventAssignments():
            if value := self._math(assignment):
                name = self._look_up(assignment.getVariable()).name
                if name in self.rules:
                    raise InputError(f"it assigns '{name}', which is computed by a rule")
                assignments.append((name, value))
        return Event(
            event.getId(),
            truth(trigger),
            tuple(assignments),
            event.getTrigger().getInitialValue(),
            event.getTrigger().getPersistent(),
            event.getUseValuesFromTriggerTime(),
            self._math(event.getPriority()),
        )

    def _read_constraint(self, constraint: libsbml.Constraint) -> None:
        """One without a name, as all of Antimony's are, goes by its formula."""
        if constraint.isSetMath() and (condition := self._math(constraint)):
            name = (
                constraint.getId() or constraint.getName() or libsbml.formulaToL3String(constraint.getMath())
            )
            while name in self.constraints:
                name += "_"
            self.constraints[name] = truth(condition)

    def _read_flux_bounds(self, reaction: libsbml.Reaction) -> None:
        if (bounds := reaction.getPlugin("fbc")) is None:
            return
        name, rate = reaction.getId(), symbol(reaction.getId())
        for sign, bound in ((">=", bounds.getLowerFluxBound()), ("<=", bounds.getUpperFluxBound())):
            value = self.initial.get(bound)
            if bound and not (value and math.isinf(value.value)):
                pair = (symbol(bound), rate) if sign == ">=" else (rate, symbol(bound))
                shown = f"{value.value:g}" if value and value.is_number else bound
                self.constraints[f"{name} {sign} {shown}"] = apply("le", *pair)

    def _define_rates_of(self, events: list[Event]) -> None:
        formulas = [*self.initial.values(), *self.rules.values(), *self.rates.values(), *self.flows.values()]
        formulas += [formula for event in events for formula in event.formulas]
        formulas += self.constraints.values()
        for name in symbols_in(formula for formula in formulas if formula):
            if name.startswith(RATE_PREFIX):
                self.rules[name] = self._rate_of(name.removeprefix(RATE_PREFIX))

    def _rate_of(self, name: str) -> Expr:
        if name in self.rules or name not in self.initial:
            raise InputError(f"rateOf cannot be taken of '{name.lstrip('@')}', which is computed by a rule")
        if name in self.rates or name not in self.species:
            return self.rates.get(name, ZERO)
        flow, species = self.flows.get(name, ZERO), self.species[name]
        if species.is_amount:
            return flow
        return (flow - symbol(name) * self._rate_of(species.compartment)) / symbol(species.compartment)


def _value(parameter: libsbml.Parameter) -> Expr | None:
    return number(parameter.getValue()) if parameter.isSetValue() else None


def _stoichiometry(reference: libsbml.SpeciesReference) -> Expr:
    return (
        number(reference.getStoichiometry() / reference.getDenominator())
        if reference.isSetStoichiometry()
        else ONE
    )


def _references(reaction: libsbml.Reaction) -> list[tuple[libsbml.SpeciesReference, int]]:
    return [(r, -1) for r in reaction.getListOfReactants()] + [(r, 1) for r in reaction.getListOfProducts()]
