"""Refuses MathML of which libsbml would silently read only a part, such as the 1 of "1,5"."""

import re
from dataclasses import dataclass, field

from engine.errors import InputError

_INTEGER = r"[+-]?\d+"
_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)"
# The parts of each type of number. A <sep/> stands between two.
_NUMBERS = {
    "real": [rf"{_DECIMAL}([eE]{_INTEGER})?"],
    "integer": [_INTEGER],
    "e-notation": [rf"{_DECIMAL}([eE]{_INTEGER})?", _INTEGER],
    "rational": [_INTEGER, _INTEGER],
}
_CHILDREN = {"math": (0, 1), "piece": (2,), "otherwise": (1,), "logbase": (1,), "degree": (1,), "bvar": (1,)}
_HOLDERS = {*_CHILDREN, "apply", "piecewise", "lambda", "semantics"}
_WITH_TEXT = ("cn", "ci", "csymbol")
_OPERANDS = {
    *_WITH_TEXT,
    "apply",
    "piecewise",
    "semantics",
    "true",
    "false",
    "pi",
    "exponentiale",
    "infinity",
    "notanumber",
}
_QUALIFIERS = {"log": "logbase", "root": "degree"}


@dataclass
class Element:
    """`texts` has the text before each child, and that after the last."""

    name: str
    attributes: dict[str, str]
    children: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=lambda: [""])

    def check(self) -> None:
        if self.name == "cn":
            return self._check_number()
        if self.name not in _WITH_TEXT and (stray := "".join(self.texts).strip()):
            raise InputError(f"the text '{stray[:40]}' in <{self.name}> is neither in a <cn> nor in a <ci>")
        count = len(self.children)
        if count and self.name not in _HOLDERS:
            raise InputError(f"<{self.name}> cannot hold a <{self.children[0]}>")
        if self.name in _CHILDREN and count not in _CHILDREN[self.name]:
            raise InputError(f"<{self.name}> holds {count} elements, but takes {_CHILDREN[self.name][-1]}")
        if self.name == "piecewise" and set(self.children[:-1]) - {"piece"}:
            raise InputError("<piecewise> takes only <piece> elements, and one <otherwise> after them")
        if self.name == "lambda" and (set(self.children[:-1]) - {"bvar"}):
            raise InputError("<lambda> takes only <bvar> elements, and one formula after them")
        if self.name == "semantics" and sum(not name.startswith("annotation") for name in self.children) > 1:
            raise InputError("<semantics> holds more than one formula")
        if self.name == "apply":
            self._check_operands()
        return None

    def _check_operands(self) -> None:
        if not self.children:
            raise InputError("<apply> is empty")
        operator, *operands = self.children
        if operator in _QUALIFIERS and operands[:1] == [_QUALIFIERS[operator]]:
            operands = operands[1:]
        if operator in _QUALIFIERS and len(operands) != 1:
            raise InputError(f"<{operator}/> takes one operand, after a <{_QUALIFIERS[operator]}> if any")
        if operands and operator in _OPERANDS - {"ci", "csymbol"}:
            raise InputError(f"<apply> begins with <{operator}>, which is no operator")
        for name in (name for name in operands if name not in _OPERANDS):
            raise InputError(f"<{name}> cannot be an operand of <{operator}>")

    def _check_number(self) -> None:
        kind, parts = self.attributes.get("type", "real").strip(), [text.strip() for text in self.texts]
        if self.attributes.get("base", "10").strip() != "10":
            raise InputError("numbers in a base other than 10 are not supported")
        patterns = _NUMBERS.get(kind, [])  # libsbml refuses other types
        if patterns and not (
            len(parts) == len(patterns)
            and all(
                re.fullmatch(pattern, part, re.ASCII) for pattern, part in zip(patterns, parts, strict=True)
            )
        ):
            shown = "<sep/>".join(parts)[:40]
            hint = ". Write decimals with a point" if "," in shown else ""
            raise InputError(f"'{shown}' is not a number of the type '{kind}'{hint}")
