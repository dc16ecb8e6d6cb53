"""[constraints], and the model's own, become margins that must stay positive."""

from collections.abc import Mapping, Sequence

from engine.errors import InputError
from engine.model.expr import ONE, ZERO, Expr, apply, substitute, symbol, symbols_in
from engine.model.protocol import input_symbol
from engine.problem.keys import require, under
from engine.problem.problem import Constraint
from engine.problem.schema.vary import ConstraintSpec
from engine.problem.scope import Scope
from engine.problem.setting import Setting

_SOLVER_NOISE = 1e-8  # the usual absolute tolerance: no deeper a dip under 0 counts as negative
_SHORT_OF = 1e-12  # of a limit: settings are round numbers, and `dose < 100` must not allow 100


def build_constraints(
    specs: Mapping[str, ConstraintSpec],
    scope: Scope,
    observables: Mapping[str, Expr],
    varied: Mapping[str, Sequence[Setting]],
) -> tuple[Constraint, ...]:
    """A formula may use observables, and `vary` names: it then binds the perturbations that have them."""
    own = scope.model.constraints
    meanings = {each.name: input_symbol(each.name) for settings in varied.values() for each in settings}
    meanings |= observables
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


def margin_of(holds: Expr) -> Expr:
    """Not negative just where the condition holds, and continuous, so that a search feels the limit coming.

    Against a number, it is the share of that limit which is left.
    """
    if holds.op in ("lt", "le"):
        smaller, larger = holds.args
        if smaller is ZERO and larger.op == "symbol":
            # A quantity may start at 0 or decay to it. That is no nearness to a limit, to be steered from.
            return apply("where", apply("le", -_SOLVER_NOISE, larger), 1, larger)
        limit = next((abs(side.value) for side in holds.args if side.is_number and side.value), None)
        if limit is None:
            return larger - smaller
        return (larger - smaller) / limit - (_SHORT_OF if holds.op == "lt" else 0)
    if holds.op == "eq" and holds.args[1] is ZERO and _is_truth(holds.args[0]):  # not
        return -margin_of(holds.args[0])
    if holds.op == "where" and _is_truth(holds):
        test, yes, no = holds.args
        if no is ZERO:  # and
            return margin_of(test) if yes is ONE else apply("min", margin_of(test), margin_of(yes))
        if yes is ONE:  # or
            return apply("max", margin_of(test), margin_of(no))
    return apply("where", holds, 1, -1)


def _is_truth(formula: Expr) -> bool:
    if formula.op == "where":
        return all(map(_is_truth, formula.args))
    return formula.op in ("lt", "le", "eq") or formula in (ZERO, ONE)
