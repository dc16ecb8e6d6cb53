"""exp2 and log2 from 16-entry tables, each of which fits two AVX-512 registers."""

from collections.abc import Callable

import numpy as np

from engine.kernel.polynomials import fit, polynomial
from engine.kernel.values import FLOAT, INT, Value, constant, external, vector_of

_ROUNDER = 1.5 * 2**48  # adding this rounds to sixteenths, whose number is then in the lowest bits
_VECTOR = FLOAT * 8
_UNMASKED = (constant(0, _VECTOR), "i8 -1", "i32 4")  # in every lane, with the usual rounding


def _look_up(entry: Callable[[np.ndarray], np.ndarray], index: Value) -> Value:
    """Only the index's lowest four bits count."""
    low, high = (vector_of(half.tolist(), FLOAT) for half in np.split(entry(np.arange(16.0)), 2))
    return external("llvm.x86.avx512.vpermi2var.pd.512", _VECTOR, low, index, high)


def exp2(x: Value) -> Value:
    shifted = x + _ROUNDER
    rounded = shifted - _ROUNDER
    rest = polynomial(x - rounded, [1.0, *fit(lambda r: np.expm1(r * np.log(2)) / r, -1 / 32, 1 / 32, 3)])
    mantissa = rest * _look_up(lambda k: 2 ** (k / 16), shifted.bits_as(INT))
    return external("llvm.x86.avx512.mask.scalef.pd.512", _VECTOR, mantissa, rounded, *_UNMASKED)


def log2(x: Value) -> Value:
    twos = external("llvm.x86.avx512.mask.getexp.pd.512", _VECTOR, x, *_UNMASKED)
    mantissa = external("llvm.x86.avx512.mask.getmant.pd.512", _VECTOR, x, "i32 8", *_UNMASKED)  # in [1, 2)
    index = mantissa.bits_as(INT) >> 48
    rest = mantissa * _look_up(lambda k: 32 / (33 + 2 * k), index) - 1.0
    series = polynomial(rest, fit(lambda r: np.log1p(r) / (r * np.log(2)), -1 / 33, 1 / 32, 4))
    return rest * series + (twos + _look_up(lambda k: np.log2((33 + 2 * k) / 32), index))
