"""Typed scalars and vectors whose operators write LLVM instructions, in place of computing."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial

from engine.kernel.listing import define, interleaved, listing, write

_KINDS = {"i1": "i1", "i32": "i32", "i64": "i64", "float": "f32", "double": "f64"}  # narrowest first


class Type:
    """Equal types are one object, as a large model compares and prints them a million times."""

    def __init__(self, kind: str, lanes: int) -> None:
        self.kind, self.lanes, self.is_float = kind, lanes, kind in ("float", "double")
        self._text = kind if lanes == 1 else f"<{lanes} x {kind}>"

    def __mul__(self, lanes: int) -> Type:
        """`FLOAT * 8` is a vector of eight floats."""
        return _type(self.kind, lanes)

    def __str__(self) -> str:
        return self._text

    @property
    def suffix(self) -> str:
        """How intrinsics' names spell this type."""
        return ("" if self.lanes == 1 else f"v{self.lanes}") + _KINDS[self.kind]


_type = cache(Type)
BOOL, INT32, INT, FLOAT32, FLOAT = (_type(kind, 1) for kind in _KINDS)


def _arithmetic(on_floats: str, on_ints: str, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def operator(self: Value, other: Operand) -> Value:
        a, b = unify(other, self) if swap else unify(self, other)
        name = on_floats if a.type.is_float else on_ints
        if not name:
            raise TypeError(f"this operator does not take {a.type}")
        result = BOOL * a.type.lanes if "cmp" in name else a.type
        return Value(result, define(f"{name} {a}, {b.ref}"))

    return operator


class Value:
    """Python numbers and scalars mix with vectors, and integers with floats. Conditions use `&`, `|`, `~`."""

    def __init__(self, type: Type, ref: str) -> None:
        self.type, self.ref = type, ref

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known yet: use `when` or `select`")

    def get(self) -> Value:
        return self

    __add__ = __radd__ = _arithmetic("fadd contract", "add")
    __mul__ = __rmul__ = _arithmetic("fmul contract", "mul")
    __sub__ = _arithmetic("fsub contract", "sub")
    __rsub__ = _arithmetic("fsub contract", "sub", swap=True)
    __truediv__ = _arithmetic("fdiv", "")
    __rtruediv__ = _arithmetic("fdiv", "", swap=True)
    __floordiv__ = _arithmetic("", "sdiv")  # towards zero
    __mod__ = _arithmetic("", "srem")
    __and__ = __rand__ = _arithmetic("", "and")
    __or__ = __ror__ = _arithmetic("", "or")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "lshr")  # fills with zeros
    __lt__ = _arithmetic("fcmp olt", "icmp slt")
    __le__ = _arithmetic("fcmp ole", "icmp sle")
    __gt__ = _arithmetic("fcmp ogt", "icmp sgt")
    __ge__ = _arithmetic("fcmp oge", "icmp sge")
    equals = _arithmetic("fcmp oeq", "icmp eq")
    differs = _arithmetic("fcmp une", "icmp ne")

    def __neg__(self) -> Value:
        return Value(self.type, define(f"fneg {self.get()}")) if self.type.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ constant(-1, self.type)

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.type.is_float else maximum(self, -self)

    def __getitem__(self, lane: Operand) -> Value:
        return Value(self.type * 1, define(f"extractelement {self.get()}, {as_value(lane, INT)}"))

    def to(self, target: Type) -> Value:
        """Converted to the target's kind. A scalar is also spread over the target's lanes."""
        value = self.get()
        if value.type is target:
            return value
        if value.type.kind != target.kind:
            converted = target * value.type.lanes
            value = Value(converted, define(f"{_conversion(value.type, target)} {value} to {converted}"))
        if value.type.lanes == 1 and target.lanes > 1:
            first = define(f"insertelement {target} poison, {value}, i64 0")
            spread = (
                f"shufflevector {target} {first}, {target} poison, {INT32 * target.lanes} zeroinitializer"
            )
            value = Value(target, define(spread))
        return value

    def bits_as(self, kind: Type) -> Value:
        target = kind * self.type.lanes
        return Value(target, define(f"bitcast {self.get()} to {target}"))


Operand = Value | float


def _rank(type: Type) -> int:
    return list(_KINDS).index(type.kind)


def _conversion(source: Type, target: Type) -> str:
    widens = _rank(target) > _rank(source)
    if source.is_float:
        return ("fpext" if widens else "fptrunc") if target.is_float else "fptosi"
    if source.kind == "i1":
        return "uitofp" if target.is_float else "zext"
    return "sitofp" if target.is_float else "sext" if widens else "trunc"


def constant(number: float, type: Type = FLOAT) -> Value:
    if type.kind == "float":
        if 0 < abs(number) < math.inf:  # the nearest that it can hold, other than zero and inf
            number = math.copysign(min(max(abs(number), 2.0**-126), 2.0**127), number)
        (number,) = struct.unpack("f", struct.pack("f", number))
    text = "0x" + struct.pack(">d", number).hex() if type.is_float else str(int(number))
    return Value(type, text if type.lanes == 1 else f"splat ({type.kind} {text})")


def as_value(operand: Operand, type: Type) -> Value:
    return operand.to(type) if isinstance(operand, Value) else constant(operand, type)


def unify(*operands: Operand) -> list[Value]:
    """The operands in their widest kind and number of lanes."""
    first, last = operands[0], operands[-1]
    if (
        len(operands) <= 2
        and isinstance(first, Value)
        and isinstance(last, Value)
        and first.type is last.type
    ):
        return [operand.get() for operand in (first, last)[: len(operands)]]
    types = [operand.type for operand in operands if isinstance(operand, Value)] or [INT]
    common = max(types, key=_rank) * max(type.lanes for type in types)
    if not common.is_float and any(isinstance(operand, float) for operand in operands):
        common = FLOAT * common.lanes
    return [as_value(operand, common) for operand in operands]


def external(name: str, result: Type | None, *arguments: object) -> Value:
    """Calls a function of LLVM or of the C library. Each argument prints as its type and its name."""
    texts = [str(argument) for argument in arguments]
    types = ", ".join(text[: text.index(">") + 1] if text[0] == "<" else text.split()[0] for text in texts)
    listing.get().declarations[name] = f"declare {result or 'void'} @{name}({types}) nounwind"
    call = f"call {result or 'void'} @{name}({', '.join(texts)})"
    if result is None:
        write(call)
        return constant(0, BOOL)
    return Value(result, define(call))


def intrinsic(name: str, *operands: Operand) -> Value:
    values = unify(*operands)
    return external(f"llvm.{name}.{values[0].type.suffix}", values[0].type, *values)


def select(test: Value, yes: Operand, no: Operand) -> Value:
    a, b = unify(yes, no)
    result = a.type * max(a.type.lanes, test.type.lanes)
    return Value(result, define(f"select {test.get()}, {a.to(result)}, {b.to(result)}"))


def minimum(a: Operand, b: Operand) -> Value:
    """The first operand if either is NaN; likewise `maximum`."""
    a, b = unify(a, b)
    return select(b < a, b, a)


def maximum(a: Operand, b: Operand) -> Value:
    a, b = unify(a, b)
    return select(b > a, b, a)


def vector_of(numbers: Sequence[float], kind: Type) -> Value:
    return Value(
        kind * len(numbers), "<" + ", ".join(str(constant(number, kind)) for number in numbers) + ">"
    )


def lane_numbers(lanes: int) -> Value:
    return vector_of(range(lanes), INT)


def _shuffle(first: Value, second: Value, lanes: range) -> Value:
    return Value(
        first.type * len(lanes), define(f"shufflevector {first}, {second}, {vector_of(lanes, INT32)}")
    )


def _halves(x: Value) -> list[Value]:
    middle = x.type.lanes // 2
    return [_shuffle(x, x, range(middle)), _shuffle(x, x, range(middle, 2 * middle))]


def in_pieces(function: Callable[[Value], Value], x: Value, most_lanes: int) -> Value:
    """Applies a function that only takes so many lanes to the halves of a vector, and to theirs."""
    x, lanes = x.get(), x.type.lanes
    if lanes <= most_lanes:
        return function(x)
    low, high = interleaved(partial(in_pieces, function, half, most_lanes) for half in _halves(x))
    return _shuffle(low, high, range(lanes))


def across_lanes(operation: str, vector: Value) -> Value:
    """One of LLVM's reductions: "or", "and", "add" or "smax" of integers, "fmaximum" of floats."""
    return external(f"llvm.vector.reduce.{operation}.{vector.type.suffix}", vector.type * 1, vector.get())


def any_lane(mask: Value) -> Value:
    return mask.get() if mask.type.lanes == 1 else across_lanes("or", mask)


def sum_lanes(vector: Value) -> Value:
    vector = vector.get()
    if vector.type.lanes == 2:
        return vector[0] + vector[1]
    low, high = _halves(vector)
    return sum_lanes(low + high)
