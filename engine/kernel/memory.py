"""What a kernel can change: variables and arrays. Nothing checks an index."""

from __future__ import annotations

from dataclasses import dataclass, replace

from engine.kernel.listing import define, listing, write
from engine.kernel.values import FLOAT, INT, Operand, Type, Value, as_value, constant, external, unify

PER_LINE = 8  # floats in a line of the processor's cache


def _allocate(type: Type, count: int) -> str:
    current = listing.get()
    name = "%" + current.new_name()
    current.allocations.append(f"{name} = alloca {type}, i64 {count}, align 64")
    return name


class Var(Value):
    """A value that `set` changes. Each use reads it afresh; `get` keeps what it is now."""

    def __init__(self, first: Operand, type: Type | None = None) -> None:
        start = as_value(first, type) if type else unify(first)[0]
        super().__init__(start.type, _allocate(start.type, 1))
        self.set(start)

    def get(self) -> Value:
        return Value(self.type, define(f"load {self.type}, ptr {self.ref}"))

    def set(self, value: Operand) -> None:
        write(f"store {as_value(value, self.type)}, ptr {self.ref}")


@dataclass(frozen=True)
class Buffer:
    """An array of `type`, whose elements lie `stride` scalars apart."""

    ref: str
    type: Type
    stride: int = 1

    def __str__(self) -> str:
        return f"ptr {self.ref}"

    def at(self, index: Operand) -> Buffer:
        """The array from `index` on."""
        return Buffer(self._address(index), self.type, self.stride)

    def _address(self, index: Operand) -> str:
        offset = f"i64 {index:d}" if isinstance(index, int) else as_value(index, INT)
        return define(f"getelementptr [{self.stride} x {self.type.kind}], ptr {self.ref}, {offset}")

    def __getitem__(self, index: Operand) -> Value:
        return Value(self.type, define(f"load {self.type}, ptr {self._address(index)}, align 4"))

    def __setitem__(self, index: Operand, value: Operand) -> None:
        write(f"store {as_value(value, self.type)}, ptr {self._address(index)}, align 4")

    def load(self, index: Operand, lanes: int, mask: Value | None = None) -> Value:
        """Neighbouring scalars as one vector. Lanes outside the mask are not read, and give zero."""
        type, place = self.type * lanes, self.at(index)
        if mask is None:
            return Value(type, define(f"load {type}, {place}, align 4"))
        name = f"llvm.masked.load.{type.suffix}.p0"
        return external(name, type, place, "i32 4", mask.get(), constant(0, type))

    def store(self, index: Operand, value: Value, mask: Value | None = None) -> None:
        value, place = value.to(self.type * value.type.lanes), self.at(index)
        if mask is None:
            write(f"store {value}, {place}, align 4")
        else:
            external(f"llvm.masked.store.{value.type.suffix}.p0", None, value, place, "i32 4", mask.get())

    def prefetch(self, index: Operand) -> None:
        """Starts to fetch an element that will soon be written. Any index is harmless."""
        external("llvm.prefetch.p0", None, self.at(index), "i32 1", "i32 3", "i32 1")

    def rows(self, lanes: int) -> Buffer:
        """The same memory as an array of vectors."""
        return self.retyped(self.type * lanes)

    def retyped(self, type: Type) -> Buffer:
        return Buffer(self.ref, type, type.lanes)

    def lane(self, lane: Operand) -> Buffer:
        """One lane of each row, as an array of scalars."""
        return replace(self.rows(1).at(lane), stride=self.stride)


def local(type: Type, count: int) -> Buffer:
    """A small array on the stack, not cleared."""
    return Buffer(_allocate(type, count), type, type.lanes)


def buffer_at(address: Value, type: Type = FLOAT) -> Buffer:
    return Buffer(define(f"inttoptr {address.get()} to ptr"), type, type.lanes)
