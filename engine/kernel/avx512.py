"""exp2 and log2 from tables that fill two AVX-512 registers: 16 entries in double precision, 32 in single."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.kernel.polynomials import fit, polynomial
from engine.kernel.values import INT, INT32, Type, Value, constant, external, vector_of


class _Format(NamedTuple):
    suffix: str  # of the instructions
    integer: Type
    fraction_bits: int
    index_bits: int  # of the table
    exp_degree: int  # of the polynomials between its entries
    log_degree: int


_FORMATS = {"double": _Format("pd", INT, 52, 4, 4, 5), "float": _Format("ps", INT32, 23, 5, 2, 3)}


def _instruction(name: str, x: Value, *more: object) -> Value:
    every_lane, usual_rounding = f"i{x.type.lanes} -1", "i32 4"
    full_name = f"llvm.x86.avx512.mask.{name}.{_FORMATS[x.type.kind].suffix}.512"
    return external(full_name, x.type, x, *more, constant(0, x.type), every_lane, usual_rounding)


def _look_up(entry: Callable[[np.ndarray], np.ndarray], index: Value, type: Type) -> Value:
    """Only the index's lowest bits count."""
    low, high = (vector_of(half.tolist(), type * 1) for half in np.split(entry(np.arange(2 * type.lanes)), 2))
    return external(f"llvm.x86.avx512.vpermi2var.{_FORMATS[type.kind].suffix}.512", type, low, index, high)


def exp2(x: Value) -> Value:
    form, size = _FORMATS[x.type.kind], 2 * x.type.lanes
    # Adding this rounds to the table's spacing, and leaves the entry's number in the lowest bits.
    rounder = 1.5 * 2 ** (form.fraction_bits - form.index_bits)
    shifted = x + rounder
    rounded = shifted - rounder
    series = fit(lambda r: np.expm1(r * np.log(2)) / r, -0.5 / size, 0.5 / size, form.exp_degree - 1)
    entry = _look_up(lambda k: 2 ** (k / size), shifted.bits_as(form.integer), x.type)
    return _instruction("scalef", polynomial(x - rounded, [1.0, *series]) * entry, rounded)


def log2(x: Value) -> Value:
    form, size = _FORMATS[x.type.kind], 2 * x.type.lanes
    twos, mantissa = _instruction("getexp", x), _instruction("getmant", x, "i32 8")  # in [1, 2)
    index = mantissa.bits_as(form.integer) >> (form.fraction_bits - form.index_bits)

    def middle(k: np.ndarray) -> np.ndarray:
        return 1 + (k + 0.5) / size

    rest = mantissa * _look_up(lambda k: 1 / middle(k), index, x.type) - 1.0
    series = fit(
        lambda r: np.log1p(r) / (r * np.log(2)), -0.5 / (size + 0.5), 0.5 / size, form.log_degree - 1
    )
    return rest * polynomial(rest, series) + (twos + _look_up(lambda k: np.log2(middle(k)), index, x.type))
