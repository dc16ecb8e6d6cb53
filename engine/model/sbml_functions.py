"""A model's function definitions, written out where they are called."""

from collections.abc import Callable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

import libsbml

from engine import limits
from engine.errors import InputError
from engine.files import placed
from engine.model.expr import Expr, symbol, walk
from engine.model.functions import Function, rate_of
from engine.model.mathml import convert


class FunctionTable(Mapping[str, Callable[..., Expr]]):
    """Counts what calls expand to, since a few nested definitions can double it again and again."""

    def __init__(self, sbml: libsbml.Model) -> None:
        self.definitions: dict[str, Function] = {}
        self._sizes: dict[str, int] = {}
        self._written = 0
        elements = {f.getId(): f for f in sbml.getListOfFunctionDefinitions() if f.getBody() is not None}
        self._stand_ins = {name: meaning for name, f in elements.items() if (meaning := _stands_in_for(f))}
        elements = {name: f for name, f in elements.items() if name not in self._stand_ins}
        try:
            order = list(TopologicalSorter({n: _callees(f) for n, f in elements.items()}).static_order())
        except CycleError as error:
            raise InputError(f"function '{error.args[1][0]}' calls itself") from None
        for name in filter(elements.__contains__, order):
            with placed(f"function '{name}'"):
                self._define(name, elements[name])

    def _define(self, name: str, element: libsbml.FunctionDefinition) -> None:
        names = [element.getArgument(k).getName() for k in range(element.getNumArguments())]
        parameters = {n: symbol(f"@argument{k}") for k, n in enumerate(names)}

        def look_up(used: str) -> Expr:
            if used not in parameters:
                raise InputError(f"'{used}' is not one of its arguments")
            return parameters[used]

        body = convert(element.getBody(), look_up, self)
        nodes = set(walk([body]))
        if len(nodes) > 2 * limits.FORMULA_TERMS:
            raise InputError(f"written out, it has more terms than the limit of {limits.FORMULA_TERMS:,}")
        differentiated = tuple(k for k, p in enumerate(parameters.values()) if rate_of(p) in nodes)
        self.definitions[name] = Function(name, tuple(parameters.values()), body, differentiated)
        self._sizes[name] = len(nodes)

    def __getitem__(self, name: str) -> Function:
        if name in self._stand_ins:
            raise InputError(f"the function '{name}' is only a stand-in for {self._stand_ins[name]}")
        self._written += self._sizes[name]
        if self._written > limits.MODEL_NODES:
            raise InputError(f"functions expand to more than the limit of {limits.MODEL_NODES:,} operations")
        return self.definitions[name]

    def __contains__(self, name: object) -> bool:
        return name in self.definitions or name in self._stand_ins

    def __iter__(self) -> Iterator[str]:
        return iter(self.definitions)

    def __len__(self) -> int:
        return len(self.definitions)


def _stands_in_for(element: libsbml.FunctionDefinition) -> str | None:
    """Tools write what a level lacks as a function with a dummy body, and its meaning in an annotation."""
    annotation = element.getAnnotationString()
    if "sbml.org/annotations/distribution" in annotation:
        return "a random draw, which is not supported"
    if "sbml.org/annotations/symbols" in annotation and "Derivative" in annotation:
        return "a derivative. Save the model as SBML level 3 version 2, which has rateOf"
    return "something that its body, NaN, does not say" if element.getBody().isNaN() else None


def _callees(element: libsbml.FunctionDefinition) -> list[str]:
    names, stack = [], [element.getBody()]
    while stack:
        node = stack.pop()
        stack.extend(map(node.getChild, range(node.getNumChildren())))
        if node.getType() == libsbml.AST_FUNCTION:
            names.append(node.getName())
    return names
