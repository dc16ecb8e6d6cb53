"""PEtab has neither infusions nor steps at unknown times, so they go into the exported model.

An infusion becomes a parameter in its target's rate, which periods turn on and off. A lag becomes an event.
"""

from collections.abc import Sequence
from dataclasses import replace

import libsbml

from engine.errors import InputError
from engine.exchange.export.layout import ModelLayout
from engine.exchange.export.text import formula_text
from engine.model.dosing import with_plain_steps
from engine.model.expr import ONE, ZERO, Expr, symbol, symbols_in
from engine.model.model import Model
from engine.model.system import Event
from engine.problem.observation import Measured


def in_plain_steps(model: Model, measured: Sequence[Measured]) -> tuple[Model, list[Measured]]:
    """The same readings, under protocols that have no inputs, infusions or lags."""
    distinct = dict.fromkeys(each.series.protocol for each in measured)
    protocols = [protocol.written_out() for protocol in distinct]
    for change in (c for protocol in protocols for step in protocol.timed for c in step.changes):
        if change.target in model.rules:
            raise InputError(
                f"PEtab cannot express scaling the rule for '{change.target}' at an unknown time."
            )
    model, plain = with_plain_steps(model, protocols)
    new = dict(zip(distinct, plain, strict=True))
    return model, [replace(m, series=replace(m.series, protocol=new[m.series.protocol])) for m in measured]


def add_dosing(sbml: libsbml.Model, original: Model, layout: ModelLayout) -> None:
    """Writes what `in_plain_steps` added to the original, whose parameters the SBML has already."""
    model = layout.model
    added = {new for old, new in layout.renamed.items() if old.startswith("@")}
    for name, rate in {**model.flows, **model.rates}.items() if original.sbml and added else ():
        if pumps := [symbol(used) for used in symbols_in([rate]) if used in added]:
            _add_inflow(sbml, model, name, sum(pumps, ZERO))
    for event in model.events[len(original.events) :]:
        _add_event(sbml, event)


def _math(sbml: libsbml.Model, text: str) -> libsbml.ASTNode:
    return libsbml.parseL3FormulaWithModel(text, sbml)


def _add_inflow(sbml: libsbml.Model, model: Model, name: str, rate: Expr) -> None:
    """`rate` is that of the quantity's symbol, be it an amount or a concentration."""
    sbml.getElementBySId(name).setConstant(False)
    species = sbml.getSpecies(name)
    if name in model.flows and not species.getBoundaryCondition():
        factor = species.getConversionFactor() or sbml.getConversionFactor()
        return _add_reaction(sbml, name, rate * model.volume(name) / (symbol(factor) if factor else ONE))
    if name in model.diluted:
        raise InputError(
            f"PEtab cannot express an infusion of the boundary species '{name}' in a changing volume."
        )
    total = _math(sbml, formula_text(rate))
    if rule := sbml.getRuleByVariable(name):
        inflow, total = total, libsbml.ASTNode(libsbml.AST_PLUS)
        total.addChild(rule.getMath().deepCopy())
        total.addChild(inflow)
    else:
        rule = sbml.createRateRule()
        rule.setVariable(name)
    rule.setMath(total)
    return None


def _add_reaction(sbml: libsbml.Model, species: str, rate: Expr) -> None:
    name = f"infusion_of_{species}"
    while sbml.getElementBySId(name):
        name += "_"
    reaction = sbml.createReaction()
    reaction.setId(name)
    reaction.setReversible(False)
    reaction.setFast(False)
    reaction.addProduct(sbml.getSpecies(species))
    reaction.createKineticLaw().setMath(_math(sbml, formula_text(rate)))


def _add_event(sbml: libsbml.Model, event: Event) -> None:
    if sbml.getLevel() < 3:
        raise InputError("A step at an unknown time can be exported only with a model in SBML level 3.")
    written = sbml.createEvent()
    written.setUseValuesFromTriggerTime(event.values_from_trigger_time)
    trigger = written.createTrigger()
    trigger.setInitialValue(event.initially_true)
    trigger.setPersistent(event.persistent)
    # Tools look for the comparison with time at the top of a trigger.
    assert event.trigger.op == "mul", "it is armed, and its time has come"
    tests = (formula_text(factor, as_test=True) for factor in event.trigger.args)
    trigger.setMath(_math(sbml, " && ".join(f"({test})" for test in tests)))
    for name, value in event.assignments:
        sbml.getElementBySId(name).setConstant(False)
        assignment = written.createEventAssignment()
        assignment.setVariable(name)
        assignment.setMath(_math(sbml, formula_text(value)))
