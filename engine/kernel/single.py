"""exp2 and log2 of vectors in single precision, each to about its last bit."""

import math

import numpy as np

from engine.kernel import avx512, host
from engine.kernel.polynomials import fit, polynomial
from engine.kernel.values import FLOAT32, INT32, Value, maximum, minimum, select

_FRACTION_BITS, _BIAS = 23, 127
_ROUNDER = 1.5 * 2**_FRACTION_BITS + _BIAS  # adding this leaves the biased whole part in the lowest bits
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


def exp2(x: Value) -> Value:
    """Gives zero below -126.5 and inf above 127.5."""
    if host.HAS_AVX512:
        return avx512.exp2(maximum(x, -1e4))  # its rounding needs a number of moderate size
    x = minimum(maximum(x, -127.0), 128.0)
    shifted = x + _ROUNDER
    series = [1.0, *fit(lambda r: np.expm1(r * math.log(2)) / r, -0.5, 0.5, 5)]
    whole_power = (shifted.bits_as(INT32) << _FRACTION_BITS).bits_as(FLOAT32)
    return polynomial(x - (shifted - _ROUNDER), series) * whole_power


def log2(x: Value) -> Value:
    """Of a positive number; x = 2^k m, with m between the roots of a half and of two."""
    if host.HAS_AVX512:
        return avx512.log2(x)
    shifted = x.bits_as(INT32) + ((_BIAS << _FRACTION_BITS) - _ROOT_HALF_BITS)
    twos = ((shifted >> _FRACTION_BITS) - _BIAS).to(FLOAT32)
    rest = ((shifted & (2**_FRACTION_BITS - 1)) + _ROOT_HALF_BITS).bits_as(FLOAT32) - 1.0
    series = fit(lambda r: np.log1p(r) / (r * math.log(2)), math.sqrt(0.5) - 1, math.sqrt(2) - 1, 8)
    return select(x < math.inf, rest * polynomial(rest, series) + twos, x)
