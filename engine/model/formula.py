"""Formulas as users type them, which mean what they mean in Antimony."""

import re
import threading
from collections.abc import Callable, Collection
from itertools import accumulate

import libsbml

from engine import limits
from engine.errors import InputError, nearest
from engine.files import placed
from engine.model.expr import Expr, number, symbol
from engine.model.functions import BUILT_IN
from engine.model.mathml import Calls, convert

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?")
_CONSTANTS = ("time", "pi", "exponentiale", "avogadro", "true", "false", "inf", "INF", "infinity", "NaN")
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*"}
_parser_lock = threading.Lock()  # libsbml has one parser, with one last error


def parse_formula(text: str, known: Collection[str], calls: Calls | None = None) -> Expr:
    """A known name is the user's symbol even where libsbml has a meaning for it."""
    calls = {"log2": _log2, "rateOf": _no_rate, **(calls or {})}
    leaves: dict[str, Expr] = {}
    hidden_calls: dict[str, Callable[..., Expr]] = {}

    def hide(token: re.Match[str]) -> str:
        name, alias = token["name"], f"_{token.start()}_"
        if token["call"]:
            if name not in calls:
                return token[0]
            hidden_calls[alias] = calls[name]
            return f" {alias}("
        if name is None or name in known:  # Python reads a number to the last bit
            leaves[alias] = symbol(name) if name else number(float(token[0]))
            return f" {alias} "
        if name not in _CONSTANTS:
            raise InputError(f"'{name}' is not known.{nearest(name, [*known, 'time'])}")
        return name

    with placed(f"in the formula '{text[:80]}{'…' * (len(text) > 80)}'"):
        plain = " ".join(text.split())
        for spelling, operator in _SPELLINGS.items():
            plain = plain.replace(spelling, operator)
        check_size(plain)
        _check_grouping(plain)
        return convert(_parse(_TOKEN.sub(hide, plain)), leaves.__getitem__, {**calls, **hidden_calls})


def _no_rate(*_: Expr) -> Expr:
    raise InputError("rateOf works only inside a model: give it a name there, as in `v := rateOf(x)`")


def _log2(*arguments: Expr) -> Expr:
    if len(arguments) != 1:
        raise InputError("log2 takes one argument")
    return BUILT_IN["log"](number(2), *arguments)


def check_size(text: str) -> None:
    """libsbml recurses on a formula, and would overflow the stack on a huge one."""
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if max(depths, default=0) > limits.FORMULA_DEPTH:
        raise InputError(f"brackets are nested deeper than the limit of {limits.FORMULA_DEPTH}")
    if len(re.findall(r"[-+*/^%!<>=&|,]", text)) > limits.FORMULA_TERMS:
        raise InputError(f"a formula has more terms than the limit of {limits.FORMULA_TERMS:,}")


def _check_grouping(text: str) -> None:
    """libsbml takes a || b && c from left to right, where C and Python take the && first."""
    has_or = [False]  # for each bracket that is open, in its present argument
    for token in re.findall(r"[(),]|&&|\|\|", text):
        if token == "(":
            has_or.append(False)
        elif token == ")":
            has_or = has_or[:-1] or [False]
        elif token != "&&":
            has_or[-1] = token == "||"
        elif has_or[-1]:
            raise InputError("a || b && c can be read in two ways: write (a || b) && c, or a || (b && c)")


def _parse(text: str) -> libsbml.ASTNode:
    if stray := re.search(r"[^ -~]", text):
        raise InputError(f"the character {stray[0]!r} has no meaning")
    settings = libsbml.L3ParserSettings()
    settings.setParseLog(libsbml.L3P_PARSE_LOG_AS_LN)
    settings.setParseUnits(False)  # or "inf x" would be a number in the unit x
    settings.setParseModuloL3v2(True)
    with _parser_lock:
        tree = libsbml.parseL3FormulaWithSettings(text, settings)
        if tree is None:
            cause = libsbml.getLastParseL3Error().rpartition(":  ")[2].strip()
            raise InputError(cause or "it is empty")
    return tree
