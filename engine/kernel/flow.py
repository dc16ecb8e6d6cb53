"""Functions, loops and branches. A value made inside a block leaves it only through a Var or a Buffer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from engine.kernel.listing import define, listing, write
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import FLOAT, INT, Operand, Type, Value, as_value, external


@dataclass(frozen=True)
class Array:
    """The type of a parameter that is an array."""

    element: Type


FLOATS, INTS = Array(FLOAT), Array(INT)
Parameter = Type | Array


@contextmanager
def function(name: str, *parameters: Parameter) -> Iterator[list[Any]]:
    """Defines a function that returns nothing. Gives a Value or a Buffer for each parameter."""
    current = listing.get()
    arguments = [
        Buffer(f"%p{k}", p.element, p.element.lanes) if isinstance(p, Array) else Value(p, f"%p{k}")
        for k, p in enumerate(parameters)
    ]
    current.allocations, current.body = [], []
    yield arguments
    # Without the attribute, LLVM splits 512-bit vectors in two on some processors.
    head = f'define void @{name}({", ".join(map(str, arguments))}) nounwind "min-legal-vector-width"="512" {{'
    current.functions.append(name)
    current.finished += [head, *current.allocations, *current.body, "ret void", "}"]


def call(target: Value | str, *arguments: Value | Buffer, last: bool = False) -> None:
    """Calls a function of this library by its name, or any function by its address.

    A call that comes `last` in its function can reuse that function's stack.
    """
    callee = f"@{target}" if isinstance(target, str) else define(f"inttoptr {target.get()} to ptr")
    texts = [str(a.get() if isinstance(a, Value) else a) for a in arguments]
    write(f"{'tail ' * last}call void {callee}({', '.join(texts)})")


@contextmanager
def when(test: Value) -> Iterator[None]:
    inside, after = listing.get().new_name(), listing.get().new_name()
    write(f"br {test.get()}, label %{inside}, label %{after}\n{inside}:")
    yield
    write(f"br label %{after}\n{after}:")


@contextmanager
def while_loop(test: Callable[[], Value]) -> Iterator[None]:
    top, inside, after = (listing.get().new_name() for _ in range(3))
    write(f"br label %{top}\n{top}:")
    write(f"br {test().get()}, label %{inside}, label %{after}\n{inside}:")
    yield
    write(f"br label %{top}\n{after}:")


@contextmanager
def loop(first: Operand, stop: Operand | None = None, step: Operand = 1) -> Iterator[Value]:
    """Like `range`, with a positive step."""
    counter = Var(0 if stop is None else first, INT)
    end = as_value(first if stop is None else stop, INT)
    with while_loop(lambda: counter < end):
        index = counter.get()
        yield index
        counter.set(index + step)


@contextmanager
def each_lane(mask: Value) -> Iterator[Value]:
    """Loops over the numbers of the lanes in which the mask holds."""
    packed = define(f"bitcast {mask.get()} to i{mask.type.lanes}")
    left = Var(Value(INT, define(f"zext i{mask.type.lanes} {packed} to i64")))
    with while_loop(lambda: left.differs(0)):
        lane = external("llvm.cttz.i64", INT, left.get(), "i1 true")
        left.set(left & (left - 1))
        yield lane
