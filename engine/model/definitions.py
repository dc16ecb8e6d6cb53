"""Names that are defined by formulas of other names."""

from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from engine.errors import InputError
from engine.model.expr import Expr, substitute, symbol, symbols_in, walk


def in_dependency_order(definitions: Mapping[str, Expr]) -> dict[str, list[str]]:
    """Each name with the defined names that it uses, which come before it."""
    uses = {name: [n for n in symbols_in([f]) if n in definitions] for name, f in definitions.items()}
    try:
        return {name: uses[name] for name in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        circle = " → ".join(f"'{name.rpartition(':')[2]}'" for name in reversed(error.args[1]))
        raise InputError(f"these are defined in terms of each other: {circle}") from None


def resolve(
    definitions: Mapping[str, Expr], amend: Callable[[str, Expr], Expr] = lambda name, value: value
) -> dict[Expr, Expr]:
    """Each name's symbol and its formula written out. `amend` changes a value before others use it."""
    resolved: dict[Expr, Expr] = {}
    for name, used in in_dependency_order(definitions).items():
        formula = definitions[name]
        resolved[symbol(name)] = amend(name, substitute([formula], resolved)[0] if used else formula)
    return resolved


def reachable(names: list[str], *definitions: Mapping[str, Expr]) -> set[str]:
    """The names, and all that their definitions use, however indirectly."""
    found = set(names)
    while names:
        used = symbols_in(known[name] for name in names for known in definitions if name in known)
        names = [name for name in used if name not in found]
        found.update(names)
    return found


def depending_on(sources: Sequence[Expr], roots: Sequence[Expr]) -> set[Expr]:
    """The sources, and the nodes under the roots that hold any of them."""
    found = set(sources)
    for node in walk(roots):
        if not found.isdisjoint(node.args):
            found.add(node)
    return found
