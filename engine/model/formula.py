"""Formulas as users type them, which mean what they mean in Antimony."""

import re
import threading
from collections.abc import Collection
from itertools import accumulate

import libsbml

from engine import limits
from engine.errors import InputError, nearest
from engine.model.expr import Expr, symbol
from engine.model.files import placed
from engine.model.mathml import Calls, convert

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?")
_CONSTANTS = ("time", "pi", "exponentiale", "avogadro", "true", "false", "inf", "INF", "infinity", "NaN")
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*"}
_parser_lock = threading.Lock()  # libsbml has one parser, with one last error


def parse_formula(text: str, known: Collection[str], calls: Calls | None = None) -> Expr:
    """A known name is the user's symbol even where libsbml has a meaning for it."""
    calls = calls or {}
    aliases: dict[str, str] = {}

    def hide(token: re.Match[str]) -> str:
        name, call = token["name"], token["call"] or ""
        if name in (calls if call else known):
            return f" {aliases.setdefault(name, f'_{len(aliases)}_')}{call}"
        if name and not call and name not in _CONSTANTS:
            raise InputError(f"'{name}' is not known.{nearest(name, [*known, 'time'])}")
        return token[0]

    with placed(f"in the formula '{text[:80]}{'…' * (len(text) > 80)}'"):
        plain = " ".join(text.split())
        for spelling, operator in _SPELLINGS.items():
            plain = plain.replace(spelling, operator)
        check_size(plain)
        tree = _parse(_TOKEN.sub(hide, plain))
        names = {alias: name for name, alias in aliases.items()}
        hidden_calls = {aliases.get(name, name): call for name, call in calls.items()}
        return convert(tree, lambda alias: symbol(names[alias]), hidden_calls)


def check_size(text: str) -> None:
    """libsbml recurses on a formula, and would overflow the stack on a huge one."""
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if max(depths, default=0) > limits.FORMULA_DEPTH:
        raise InputError(f"brackets are nested deeper than the limit of {limits.FORMULA_DEPTH}")
    if len(re.findall(r"[-+*/^%!<>=&|,]", text)) > limits.FORMULA_TERMS:
        raise InputError(f"a formula has more terms than the limit of {limits.FORMULA_TERMS:,}")


def _parse(text: str) -> libsbml.ASTNode:
    if stray := re.search(r"[^ -~]", text):
        raise InputError(f"the character {stray[0]!r} has no meaning")
    settings = libsbml.L3ParserSettings()
    settings.setParseLog(libsbml.L3P_PARSE_LOG_AS_LN)
    settings.setParseUnits(False)  # or "2 x" would be the number 2, in the unit x
    settings.setParseModuloL3v2(True)
    with _parser_lock:
        tree = libsbml.parseL3FormulaWithSettings(text, settings)
        if tree is None:
            cause = libsbml.getLastParseL3Error().rpartition(":  ")[2].strip()
            raise InputError(cause or "it is empty")
    return tree
