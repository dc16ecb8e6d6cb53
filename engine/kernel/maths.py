"""Elementary functions of float64. Vectors get inlined polynomials; scalars go to the C library."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from engine.kernel import avx512, host
from engine.kernel.flow import loop, when
from engine.kernel.memory import Var, local
from engine.kernel.polynomials import fit, long_polynomial, polynomial
from engine.kernel.values import (
    FLOAT,
    INT,
    INT32,
    Value,
    any_lane,
    external,
    in_pieces,
    intrinsic,
    maximum,
    minimum,
    select,
    unify,
)

_ROUNDER = 1.5 * 2**52  # adding this rounds to an integer, which is then in the lowest bits
_LN2_HIGH = float(np.float32(math.log(2)))  # short, so that its product with an exponent is exact
_LN2_LOW = -1.904654299957768e-09
_ONE_BITS, _ROOT_HALF_BITS = (int(np.float64(x).view(np.int64)) for x in (1, math.sqrt(0.5)))


@cache
def _exp_coefficients(degree: int) -> list[float]:
    rest = Polynomial([1 / math.factorial(k) for k in range(2, 20)])
    return [1.0, 1.0, *fit(rest, -math.log(2) / 2, math.log(2) / 2, degree - 2)]


@cache
def _log_coefficients(degree: int) -> list[float]:
    """Of 2 atanh(s) / s, in s²."""
    rest = Polynomial([2 / (2 * k + 1) for k in range(1, 14)])
    return [2.0, *fit(rest, 0, (3 - math.sqrt(8)) ** 2, degree - 1)]


@cache
def _tail_coefficients() -> list[float]:
    """Of log(erfcx(z) / t) in 2t - 1, where t = 2 / (2 + z): smooth all the way to z = inf."""
    return fit(lambda u: np.log(special.erfcx(4 / (u + 1) - 2) * 2 / (u + 1)), -1, 1, 20)


def library_function(name: str, *arguments: Value) -> Value:
    """A function of the C library, one lane at a time."""
    values = unify(*arguments)
    type = values[0].type
    if type.lanes == 1:
        return external(name, FLOAT, *values)
    result = local(type, 1)
    with loop(type.lanes) as lane:
        result.rows(1)[lane] = external(name, FLOAT, *(value[lane] for value in values))
    return result[0]


@contextmanager
def without_subnormals() -> Iterator[None]:
    """They become zero on x86, where they can be a hundred times slower than other numbers."""
    if not host.IS_X86:
        yield
        return
    modes = local(INT32, 2)
    external("llvm.x86.sse.stmxcsr", None, modes)
    modes[1] = modes[0] | 0x8000
    external("llvm.x86.sse.ldmxcsr", None, modes.at(1))
    yield
    external("llvm.x86.sse.ldmxcsr", None, modes)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)


def floor(x: Value) -> Value:
    return intrinsic("floor", x)


def exp(x: Value) -> Value:
    """Gives zero below -708.7 and inf above 709.4."""
    if x.type.lanes == 1:
        return library_function("exp", x)
    x = minimum(maximum(x, -709.0), 709.7)
    rounded = x * (1 / math.log(2)) + (_ROUNDER + 1023)
    twos = rounded - (_ROUNDER + 1023)
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    return polynomial(rest, _exp_coefficients(11)) * (rounded.bits_as(INT) << 52).bits_as(FLOAT)


def log(x: Value) -> Value:
    if x.type.lanes == 1:
        return library_function("log", x)
    tiny = x < 2.0**-1022
    shifted = select(tiny, x * 2.0**54, x).bits_as(INT) + (_ONE_BITS - _ROOT_HALF_BITS)
    twos = ((shifted >> 52) | (0x433 << 52)).bits_as(FLOAT) - select(tiny, 2.0**52 + 1077, 2.0**52 + 1023)
    mantissa = ((shifted & (2**52 - 1)) + _ROOT_HALF_BITS).bits_as(FLOAT)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    result = s * polynomial(s * s, _log_coefficients(7)) + twos * math.log(2)
    return select(x < math.inf, select(x > 0.0, result, select(x.equals(0.0), -math.inf, math.nan)), x)


def exp2(x: Value) -> Value:
    """Quicker than `exp`, with a relative error of up to 1e-11."""
    if x.type.lanes == 1:
        return library_function("exp2", x)
    return in_pieces(avx512.exp2, x, 8) if _has_tables(x) else exp(x * math.log(2))


def log2(x: Value) -> Value:
    """Quicker than `log`, with an absolute error of up to 2e-11."""
    if x.type.lanes == 1:
        return library_function("log2", x)
    return in_pieces(avx512.log2, x, 8) if _has_tables(x) else log(x) * (1 / math.log(2))


def _has_tables(x: Value) -> bool:
    return host.HAS_AVX512 and x.type.lanes in (8, 16, 32)


def power(base: Value, exponent: Value) -> Value:
    base, exponent = unify(base, exponent)
    if base.type.lanes == 1:
        return library_function("pow", base, exponent)
    size = select(exponent.equals(0.0) | base.equals(1.0), 1.0, exp(exponent * log(abs(base))))
    whole, even = floor(exponent).equals(exponent), (floor(exponent * 0.5) * 2.0).equals(exponent)
    return select((base < 0.0) & ~even, select(whole, -size, math.nan), size)


def log_ndtr(x: Value) -> Value:
    """The logarithm of the standard normal distribution function."""
    t = 2.0 / (2.0 + abs(x) * math.sqrt(0.5))
    log_tail = log(t * 0.5) + long_polynomial(t * 2.0 - 1.0, _tail_coefficients()) - x * x * 0.5
    result, is_above = Var(log_tail), x > 0.0
    with when(any_lane(is_above)):  # never, for readings that are censored at zero
        tail = exp(log_tail)
        rest = 1.0 - tail
        result.set(select(is_above, log(rest) - ((rest - 1.0) + tail) / rest, log_tail))
    return result.get()
