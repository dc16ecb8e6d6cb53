import numpy as np
import pytest

from engine.kernel import maths
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, Array, each_lane, loop, when, while_loop
from engine.kernel.host import LANES
from engine.kernel.memory import Var, local
from engine.kernel.values import FLOAT, FLOAT32, INT, any_lane, lane_numbers, select, sum_lanes


@kernel(INT, FLOAT, FLOATS, FLOATS)
def scaled_power(exponent, count, scale, x, out):
    """`exponent` is a constant, known while writing; the others are the kernel's parameters."""
    with loop(0, count, LANES) as first:
        inside = lane_numbers(LANES) < count - first
        values = x.load(first, LANES, inside)
        product = scale
        for _ in range(exponent):  # a Python loop is unrolled
            product = product * values
        out.store(first, product, inside)


def test_a_vector_loop_stops_at_the_end_of_its_array():
    x, out = np.arange(11.0), np.full(16, -1.0)
    scaled_power.compile(3)(len(x), 2.0, x, out)
    assert out.tolist() == [*(2 * x**3), *[-1] * 5]


def test_arrays_of_the_wrong_type_or_layout_are_refused():
    for x in (np.arange(4), np.arange(8.0)[::2]):
        with pytest.raises(TypeError):
            scaled_power.compile(3)(4, 2.0, x, np.zeros(4))


@kernel(INTS, INTS)
def collatz_lengths(starts, out):
    n, length = Var(starts.rows(4)[0]), Var(0, INT * 4)
    with while_loop(lambda: any_lane(n > 1)):
        going = n > 1
        length.set(length + going)
        n.set(select(going, select((n % 2).equals(0), n // 2, 3 * n + 1), n))
    out.rows(4)[0] = length


def test_lanes_can_finish_at_different_times():
    out = np.zeros(4, np.int64)
    collatz_lengths.compile()(np.array([1, 6, 7, 27]), out)
    assert out.tolist() == [0, 8, 16, 111]


@kernel(Array(FLOAT32), FLOATS)
def digits_of_large_roots(squares, out):
    roots = maths.sqrt(squares.rows(4)[0]).to(FLOAT)
    with when(sum_lanes(roots) > 5):
        out[0] = sum_lanes(roots)
    scratch = local(FLOAT * 4, 2)
    scratch[1] = roots
    with each_lane(roots > 2.5) as lane:
        out[1] = out[1] * 10 + scratch.lane(lane)[1]


def test_branches_and_single_lanes():
    out = np.zeros(2)
    digits_of_large_roots.compile()(np.array([16, 1, 9, 4], np.float32), out)
    assert out.tolist() == [10, 43]
