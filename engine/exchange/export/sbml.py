"""The model's own SBML, edited to match its layout. Reactions, names and annotations stay."""

import math
from collections.abc import Mapping

import libsbml

from engine.exchange.export.layout import Layout
from engine.exchange.export.text import formula_text
from engine.model.expr import TIME, Expr, symbols_in
from engine.model.model import Model
from engine.model.sbml import read_sbml
from engine.problem.petab.conditions import Condition


def write_sbml(original: Model, layout: Layout, entries: Mapping[str, float]) -> tuple[str, Condition]:
    """The SBML, and the starting values that are left to the conditions. `entries` is the parameter table."""
    document, in_file = _edited(original.sbml, layout) if original.sbml else (_from_rates(layout.model), {})
    sbml = document.getModel()
    left: Condition = {}
    for name, value in layout.model.initial.items():
        if name.startswith("@") or (name in in_file and value is in_file[name]):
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


def _edited(text: str, layout: Layout) -> tuple[libsbml.SBMLDocument, dict[str, Expr | None]]:
    """The document, and the starting values that it holds."""
    document = libsbml.readSBMLFromString(text)
    sbml = document.getModel()
    _promote_local_parameters(sbml)
    for old, new in layout.renamed.items():
        _rename(sbml, old, new)
    for name, factor in layout.factors.items():
        _multiply(sbml.getRuleByVariable(name) or sbml.getReaction(name).getKineticLaw(), factor)
    initial = read_sbml(text, layout.model.name).initial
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


def _rename(sbml: libsbml.Model, old: str, new: str) -> None:
    if parameter := sbml.getParameter(old):
        parameter.setId(new)
    for element in (sbml, *sbml.getListOfAllElements()):
        if element.getTypeCode() != libsbml.SBML_FUNCTION_DEFINITION:
            element.renameSIdRefs(old, new)


def _multiply(holder: libsbml.Rule | libsbml.KineticLaw, factor: str) -> None:
    product, name = libsbml.ASTNode(libsbml.AST_TIMES), libsbml.ASTNode(libsbml.AST_NAME)
    name.setName(factor)
    product.addChild(name)
    product.addChild(holder.getMath().deepCopy())
    holder.setMath(product)
