"""The rules of SBML whose breach leaves a model with two meanings, of which a reader would silently pick one.

libsbml's own consistency checks take far longer than the rest of a load, and most of what they find (units,
SBO terms, unlisted modifiers, a condition used as a number) changes no value. The numbers in the comments
are those of the specification's validation rules. The reader itself finds undeclared names, circles and
second rules.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import libsbml

from engine.errors import InputError


def check_validity(sbml: libsbml.Model) -> None:
    for check in (_repeats, _misplaced_assignments, _species_faults, _reaction_faults, _missing_formulas):
        for cause in check(sbml):
            raise InputError(cause)


def _twice(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _event_name(event: libsbml.Event) -> str:
    return f"event '{event.getId()}'" if event.getId() else f"the event in line {event.getLine()}"


def _repeats(sbml: libsbml.Model) -> Iterator[str]:
    for elements in (sbml.getListOfFunctionDefinitions(), sbml.getListOfCompartments()):  # 10301
        for name in _twice(each.getId() for each in elements):
            yield f"'{name}' is declared twice"
    for function in sbml.getListOfFunctionDefinitions():
        for name in _twice(function.getArgument(k).getName() for k in range(function.getNumArguments())):
            yield f"function '{function.getId()}' has two arguments called '{name}'"
    for name in _twice(each.getSymbol() for each in sbml.getListOfInitialAssignments()):  # 20802
        yield f"'{name}' has two initial assignments"
    for event in sbml.getListOfEvents():  # 10305
        for name in _twice(each.getVariable() for each in event.getListOfEventAssignments()):
            yield f"{_event_name(event)} assigns '{name}' twice"


def _misplaced_assignments(sbml: libsbml.Model) -> Iterator[str]:
    rules = [rule for rule in sbml.getListOfRules() if rule.isSetMath() and not rule.isAlgebraic()]
    started = [each.getSymbol() for each in sbml.getListOfInitialAssignments() if each.isSetMath()]
    computed = {rule.getVariable() for rule in rules if rule.isAssignment()}
    for name in filter(computed.__contains__, started):  # 20803
        yield f"'{name}' has both an initial assignment and an assignment rule"

    changers = {rule.getVariable(): "a rule" for rule in rules}
    for event in sbml.getListOfEvents():
        changers |= {each.getVariable(): _event_name(event) for each in event.getListOfEventAssignments()}
    assigned = {*started, *changers}
    quantities = [*sbml.getListOfCompartments(), *sbml.getListOfSpecies(), *sbml.getListOfParameters()]
    for reaction in sbml.getListOfReactions():
        if reaction.getId() in assigned:  # 20801, 20901, 20902, 21211
            yield f"'{reaction.getId()}' is a reaction, so only its rate law can give it a value"
        if sbml.getLevel() > 2:
            quantities += [*reaction.getListOfReactants(), *reaction.getListOfProducts()]
    for each in quantities:  # 20903, 20904, 21212
        if each.getId() in changers and each.isSetConstant() and each.getConstant():
            yield (
                f"'{each.getId()}' is declared constant, but {changers[each.getId()]} changes it. "
                'If it is meant to change, give it constant="false"'
            )


def _species_faults(sbml: libsbml.Model) -> Iterator[str]:
    points = {c.getId(): c for c in sbml.getListOfCompartments() if c.getSpatialDimensionsAsDouble() == 0}
    for species in sbml.getListOfSpecies():
        if species.isSetInitialAmount() and species.isSetInitialConcentration():  # 20609
            yield f"species '{species.getId()}' has both an initial amount and an initial concentration"
        point = points.get(species.getCompartment())
        if point and sbml.getLevel() == 2 and point.isSetSize() and point.getSize() != 1:  # 20501
            yield f"compartment '{point.getId()}' has no dimensions, so it cannot have a size"


def _reaction_faults(sbml: libsbml.Model) -> Iterator[str]:
    fixed = {s.getId() for s in sbml.getListOfSpecies() if s.getConstant() and not s.getBoundaryCondition()}
    for reaction in sbml.getListOfReactions():
        place, law = f"reaction '{reaction.getId()}'", reaction.getKineticLaw()
        if law is not None:  # 10303
            for name in _twice(law.getParameter(k).getId() for k in range(law.getNumParameters())):
                yield f"{place} has two local parameters called '{name}'"
        for reference in (*reaction.getListOfReactants(), *reaction.getListOfProducts()):
            name = reference.getSpecies()
            if name in fixed:  # 20611
                yield f"{place} changes '{name}', which is declared constant and is not a boundary species"
            if reference.isSetStoichiometryMath() and reference.getStoichiometry() != 1:  # 21113
                yield f"{place} gives the stoichiometry of '{name}' both as a number and as a formula"
            if reference.isSetStoichiometryMath() and not reference.getStoichiometryMath().isSetMath():
                yield f"{place} has no formula in the stoichiometryMath of '{name}'"


def _missing_formulas(sbml: libsbml.Model) -> Iterator[str]:
    """Only from level 3 version 2 on does an element with no formula mean that it has no effect."""
    if (sbml.getLevel(), sbml.getVersion()) >= (3, 2):
        return
    elements = [*sbml.getListOfInitialAssignments(), *sbml.getListOfRules()]
    for event in sbml.getListOfEvents():
        if not event.isSetTrigger():  # 21201
            yield f"{_event_name(event)} has no trigger"
        elements += [
            event.getTrigger(),
            event.getDelay(),
            event.getPriority(),
            *event.getListOfEventAssignments(),
        ]
    for element in elements:  # 20804, 20907, 21209, 21210, 21213, 21231
        if element is not None and not element.isSetMath():
            yield f"line {element.getLine()}: <{element.getElementName()}> has no formula"
