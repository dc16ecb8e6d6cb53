"""[constraints], and the model's own, become margins that must stay positive."""

from collections.abc import Collection, Mapping

from engine.errors import InputError
from engine.model.expr import ONE, ZERO, Expr, apply, substitute, symbol, symbols_in
from engine.model.protocol import input_symbol
from engine.problem.keys import require, under
from engine.problem.problem import Constraint
from engine.problem.scope import Scope
from engine.problem.vary_schema import ConstraintSpec


def build_constraints(
    specs: Mapping[str, ConstraintSpec], scope: Scope, observables: Mapping[str, Expr], varied: Collection[str]
) -> tuple[Constraint, ...]:
    """A formula may use observables, and `vary` names: it then binds the perturbations that have them."""
    own = scope.model.constraints
    meanings = {name: input_symbol(name) for name in varied} | dict(observables)
    meanings = {name: formula for name, formula in meanings.items() if name not in scope.symbols}
    constraints = []
    for name, spec in (dict.fromkeys(own, ConstraintSpec()) | dict(specs)).items():
        with under("constraints", name):
            if spec.holds is None:
                holds = own[require(name, own, "a constraint of the model, so it needs the key 'holds'")]
            elif name in own:
                raise InputError("the model has a constraint of this name. Choose another, or drop 'holds'.")
            else:
                holds = scope.formula(spec.holds, meanings)
                (holds,) = substitute([holds], {symbol(each): value for each, value in meanings.items()})
                if not symbols_in([holds]) or not _is_truth(holds):
                    raise InputError("'holds' must compare a quantity with its limit, as in \"plasma < 20\".")
            constraints.append(Constraint(name, margin_of(holds), spec.risk, spec.until))
    return tuple(constraints)


def _is_truth(formula: Expr) -> bool:
    if formula.op in ("lt", "le", "eq") or formula in (ZERO, ONE):
        return True
    parts = formula.args[1:] if formula.op == "where" else formula.args
    return formula.op in ("min", "max", "mul", "sub", "where") and all(map(_is_truth, parts))


def margin_of(holds: Expr) -> Expr:
    """Not negative just where the condition holds, and smooth, so that a search can feel the limit coming.

    Against a number, it is the share of that limit which is left.
    """
    if holds.op in ("lt", "le"):
        smaller, larger = holds.args
        limit = next((abs(side.value) for side in holds.args if side.is_number and side.value), 1.0)
        return (larger - smaller) / limit
    if holds.op in ("min", "mul", "max") and _is_truth(holds):  # "and", and "or"
        return apply("max" if holds.op == "max" else "min", *map(margin_of, holds.args))
    if holds.op == "sub" and holds.args[0] is ONE and _is_truth(holds):  # "not"
        return -margin_of(holds.args[1])
    return apply("where", holds, 1, -1)
