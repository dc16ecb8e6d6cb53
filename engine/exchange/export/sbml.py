"""The model's own SBML, edited to match its layout. Reactions, names and annotations stay."""

import math
from collections.abc import Iterator, Mapping

import libsbml

from engine.exchange.export.dosing import add_dosing
from engine.exchange.export.layout import ModelLayout
from engine.exchange.export.text import formula_text
from engine.model.expr import TIME, Expr, symbols_in
from engine.model.model import Model
from engine.model.sbml import read_sbml
from engine.problem.petab.conditions import Condition


def write_sbml(original: Model, layout: ModelLayout, entries: Mapping[str, float]) -> tuple[str, Condition]:
    """The SBML, and the starting values that are left to the conditions. `entries` is the parameter table."""
    document, in_file = _edited(original.sbml, layout) if original.sbml else (_from_rates(layout.model), {})
    sbml = document.getModel()
    left: Condition = {}
    for name, value in layout.model.initial.items():
        if name in in_file and value is in_file[name]:
            continue
        is_parameter = name not in layout.model.species and name not in layout.model.compartments
        if value and not (value.is_number and is_parameter):
            left[name] = value
        else:
            _set_parameter(sbml, name, value.value if value else math.nan)
    for name, nominal in entries.items():
        _set_parameter(sbml, name, nominal)
    for name in {*left, *(layout.name(unknown.name) for unknown in layout.unknowns)}:
        if not sbml.getElementBySId(name):
            _set_parameter(sbml, name, math.nan)
    add_dosing(sbml, original, layout)
    for parameter in sbml.getListOfParameters():
        if not parameter.isSetValue():
            # Tools want one, though a rule or condition replaces it wherever it matters.
            parameter.setValue(1)
    return libsbml.writeSBMLToString(document), left


def allow_steps(text: str, targets: set[str]) -> str:
    """Tools may turn a later period into an SBML event, which cannot change what is declared constant."""
    document = libsbml.readSBMLFromString(text)
    for name in targets:
        document.getModel().getElementBySId(name).setConstant(False)
    return libsbml.writeSBMLToString(document)


def _edited(text: str, layout: ModelLayout) -> tuple[libsbml.SBMLDocument, dict[str, Expr | None]]:
    """The document, and the starting values that it holds."""
    document = libsbml.readSBMLFromString(text)
    sbml = document.getModel()
    _promote_local_parameters(sbml)
    initial = read_sbml(text, layout.model.name).initial
    _promote_stoichiometries(sbml, layout, initial)
    for name, factor in layout.factors.items():
        _multiply(sbml.getRuleByVariable(name) or sbml.getReaction(name).getKineticLaw(), factor)
    for old, new in layout.renamed.items():
        _rename(sbml, old, new)
    return document, {layout.name(name): value and layout.formula(value) for name, value in initial.items()}


def _from_rates(model: Model) -> libsbml.SBMLDocument:
    """For a model that never was SBML, such as a Markov chain's."""
    document = libsbml.SBMLDocument(3, 2)
    sbml = document.createModel("model")
    for name in dict.fromkeys((*model.symbols, *symbols_in(model.rates.values()))):
        if name != TIME.name:
            _set_parameter(sbml, name, math.nan).setConstant(name not in model.rates)
    for name, rate in model.rates.items():
        rule = sbml.createRateRule()
        rule.setVariable(name)
        rule.setMath(libsbml.parseL3FormulaWithModel(formula_text(rate), sbml))
    return document


def _set_parameter(sbml: libsbml.Model, name: str, value: float) -> libsbml.Parameter:
    parameter = sbml.getParameter(name)
    if parameter is None:
        parameter = sbml.createParameter()
        parameter.setId(name)
        parameter.setConstant(True)
    sbml.removeInitialAssignment(name)
    if not math.isnan(value):
        parameter.setValue(value)
    return parameter


def _promote_local_parameters(sbml: libsbml.Model) -> None:
    """Under the names that they have in a Model, as PEtab can reach only global ones."""
    for reaction in sbml.getListOfReactions():
        law = reaction.getKineticLaw()
        while law and law.getNumParameters():
            local = law.getParameter(0)
            old, name = local.getId(), f"{reaction.getId()}_{local.getId()}"
            while sbml.getParameter(name) or sbml.getSpecies(name) or sbml.getCompartment(name):
                name += "_"
            _set_parameter(sbml, name, local.getValue() if local.isSetValue() else math.nan)
            local.removeFromParentAndDelete()
            law.renameSIdRefs(old, name)


def _promote_stoichiometries(
    sbml: libsbml.Model, layout: ModelLayout, initial: Mapping[str, Expr | None]
) -> None:
    """A named stoichiometry that the tables may set becomes a parameter, as they can reach no other."""
    in_tables = {*layout.perturbed, *layout.renamed, *(unknown.name for unknown in layout.unknowns)}
    for reference in _references(sbml):
        name = reference.getId()
        value = initial.get(name)
        is_as_in_file = value is layout.model.initial.get(name) and (value is None or value.is_number)
        if name and (name in in_tables or not is_as_in_file):
            _promote_stoichiometry(sbml, reference)


def _promote_stoichiometry(sbml: libsbml.Model, reference: libsbml.SpeciesReference) -> None:
    name = reference.getId()
    parameter = sbml.createParameter()
    parameter.setId(name)
    parameter.setValue(reference.getStoichiometry() if reference.isSetStoichiometry() else 1)
    if sbml.getLevel() == 2:
        if reference.isSetStoichiometryMath():
            _assign(sbml, name, reference.getStoichiometryMath().getMath())
        reference.unsetId()
        reference.createStoichiometryMath().setMath(_name(name))
        parameter.setConstant(sbml.getRuleByVariable(name) is None)
        return
    parameter.setConstant(reference.getConstant())
    own = f"{name}_stoichiometry"
    while sbml.getElementBySId(own):
        own += "_"
    reference.setId(own)
    reference.setConstant(False)
    _assign(sbml, own, _name(name))


def _assign(sbml: libsbml.Model, name: str, formula: libsbml.ASTNode) -> None:
    rule = sbml.createAssignmentRule()
    rule.setVariable(name)
    rule.setMath(formula)


def _name(name: str) -> libsbml.ASTNode:
    node = libsbml.ASTNode(libsbml.AST_NAME)
    node.setName(name)
    return node


def _rename(sbml: libsbml.Model, old: str, new: str) -> None:
    for find in (sbml.getParameter, sbml.getSpecies, sbml.getCompartment, sbml.getReaction):
        if quantity := find(old):
            quantity.setId(new)
    for element in (sbml, *sbml.getListOfAllElements()):
        if element.getTypeCode() != libsbml.SBML_FUNCTION_DEFINITION:
            element.renameSIdRefs(old, new)
    for reference in _references(sbml):  # libsbml does not list their formulas among all the elements
        if reference.isSetStoichiometryMath():
            reference.getStoichiometryMath().renameSIdRefs(old, new)


def _references(sbml: libsbml.Model) -> Iterator[libsbml.SpeciesReference]:
    for reaction in sbml.getListOfReactions():
        yield from (*reaction.getListOfReactants(), *reaction.getListOfProducts())


def _multiply(holder: libsbml.Rule | libsbml.KineticLaw, factor: str) -> None:
    product = libsbml.ASTNode(libsbml.AST_TIMES)
    product.addChild(_name(factor))
    product.addChild(holder.getMath().deepCopy())
    holder.setMath(product)
