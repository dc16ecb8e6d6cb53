"""PEtab's formulas, parsed by the library's grammar. The tree becomes an Expr directly: SymPy would
rearrange it, and cannot multiply a condition by a number as the standard asks."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from antlr4 import CommonTokenStream, InputStream
from petab.v1.math.sympify import MathErrorListener, PetabMathExprLexer, PetabMathExprParser

from engine.errors import InputError, nearest
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, number, symbol
from engine.model.formula import check_size
from engine.model.functions import BUILT_IN
from engine.problem.petab.names import IDENTIFIER
from engine.problem.petab.rows import Row
from engine.problem.petab.sheets import Column

_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_OPERATORS = {
    **{"+": "plus", "-": "minus", "*": "times", "/": "divide", "^": "power", "!": "not", "&&": "and"},
    **{"||": "or", "<": "lt", "<=": "leq", ">": "gt", ">=": "geq", "==": "eq", "!=": "neq"},
}
_CIRCULAR = [
    f"{a}{name}{h}"
    for a in ("", "arc")
    for name in ("sin", "cos", "tan", "cot", "sec", "csc")
    for h in ("", "h")
]
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: BUILT_IN[name] for name in (*_CIRCULAR, "exp", "ln", "abs")},
    "sqrt": lambda x: apply("sqrt", x),
    "log": lambda x, *base: BUILT_IN["log"](*base, x) if base else apply("log", x),
    "log2": lambda x: BUILT_IN["log"](number(2), x),
    "log10": lambda x: BUILT_IN["log"](number(10), x),
    "sign": lambda x: apply("lt", ZERO, x) - apply("lt", x, ZERO),
    "pow": BUILT_IN["power"],
    "min": BUILT_IN["min"],
    "max": BUILT_IN["max"],
    "piecewise": BUILT_IN["piecewise"],
}
_ARGUMENTS = {"log": (1, 2), "pow": (2,), "min": (2,), "max": (2,)}  # all others but piecewise take one


@dataclass(frozen=True)
class FormulaScope:
    """The names that formulas may use. `aliases` are the mapping table's names for some of them."""

    names: Collection[str]
    aliases: Mapping[str, str]

    def __contains__(self, name: object) -> bool:
        return name in self.names or name in self.aliases

    def cell(
        self, row: Row, column: Column, local: Mapping[str, Expr] = {}, fallback: Mapping[str, Expr] = {}
    ) -> Expr:
        if row.holds_number(column):
            return number(row.number(column))
        text = row.required(column)
        with row.blamed(column):
            return self.parse(text, local, fallback)

    def parse(self, text: str, local: Mapping[str, Expr] = {}, fallback: Mapping[str, Expr] = {}) -> Expr:
        """`local` names are looked for before the scope's own, and `fallback` names after them."""

        def look_up(name: str) -> Expr:
            if name in local:
                return local[name]
            if (own := self.aliases.get(name, name)) in self.names:
                return symbol(own)
            if name in fallback:
                return fallback[name]
            if name == "time":
                return TIME
            known = [*local, *self.names, *self.aliases, "time"]
            raise InputError(
                f"'{name[:60]}' is not in the model or the parameter table.{nearest(name, known)}"
            )

        return parse(text, look_up)


def names_in(text: str) -> list[str]:
    return IDENTIFIER.findall(_NUMBER.sub("", text))


def parse(text: str, look_up: Callable[[str], Expr]) -> Expr:
    if _NUMBER.fullmatch(text):
        return number(float(text))
    if IDENTIFIER.fullmatch(text) and text not in ("true", "false", "inf"):
        return look_up(text)
    check_size(text)
    # Version 1 had no grammar, so its files also hold "**", ".5" and "5.".
    plain = _NUMBER.sub(lambda found: repr(float(found[0])), text.replace("**", "^"))
    try:
        return _convert(_tree(plain), look_up)
    except RecursionError:
        raise InputError("the formula is nested too deeply.") from None


def _tree(text: str) -> Any:
    lexer = PetabMathExprLexer(InputStream(text))
    parser = PetabMathExprParser(CommonTokenStream(lexer))
    for stage in (lexer, parser):
        stage.removeErrorListeners()
        stage.addErrorListener(MathErrorListener())
    try:
        return parser.petabExpression().expr()
    except ValueError as error:
        cause = str(error).partition(": ")[2].partition(" expecting")[0]
        raise InputError(f"'{text[:80]}' is not a formula: {cause[:80]}.") from None


def _convert(node: Any, look_up: Callable[[str], Expr]) -> Expr:
    # A long sum is a tree that leans left, and is deeper than the recursion limit.
    pending = []
    while node.getChildCount() == 3 and not isinstance(node, PetabMathExprParser.ParenExprContext):
        node, operator, right = node.children
        pending.append((operator.getText(), right))
    value = _operand(node, look_up)
    for operator, right in reversed(pending):
        value = BUILT_IN[_OPERATORS[operator]](value, _convert(right, look_up))
    return value


def _operand(node: Any, look_up: Callable[[str], Expr]) -> Expr:
    if isinstance(node, PetabMathExprParser.ParenExprContext):
        return _convert(node.expr(), look_up)
    if isinstance(node, PetabMathExprParser.FunctionCall_Context):
        call = node.functionCall()
        return _call(call.NAME().getText(), [_convert(each, look_up) for each in call.argumentList().expr()])
    if isinstance(node, PetabMathExprParser.Number_Context):
        return number(float(node.getText()))
    if isinstance(node, PetabMathExprParser.BooleanLiteral_Context):
        return ONE if node.getText() == "true" else ZERO
    if isinstance(node, PetabMathExprParser.VarExpr_Context):
        return look_up(node.getText())
    operator, operand = node.children
    return BUILT_IN[_OPERATORS[operator.getText()]](_convert(operand, look_up))


def _call(name: str, arguments: list[Expr]) -> Expr:
    if name not in FUNCTIONS:
        raise InputError(f"PEtab has no function '{name[:60]}'.{nearest(name, FUNCTIONS)}")
    count = len(arguments)
    if not (count % 2 if name == "piecewise" else count in _ARGUMENTS.get(name, (1,))):
        raise InputError(f"'{name}' cannot take {count} arguments.")
    return FUNCTIONS[name](*arguments)
