"""Starts at which a rate has no value, though the solution has: it is begun from just beside them."""

import math

from engine.kernel.flow import loop, when
from engine.kernel.memory import Var
from engine.kernel.values import BOOL, Value, any_lane, select
from engine.solve.lanes import Lanes, copy
from engine.solve.runs import JUST_AFTER, OFF_POLE


def leave_poles(lanes: Lanes, starting: Value) -> None:
    """Moves the state or the time in the lanes that need it, and leaves their first rates up to date."""
    is_undefined = Var(0, BOOL * lanes.count)
    with loop(lanes.n) as i:
        is_undefined.set(is_undefined | (starting & ~(abs(lanes.rates(0)[i]) < math.inf)))
    with when(any_lane(is_undefined)):
        _leave_time_zero(lanes, is_undefined & lanes.time.equals(0.0))
        with loop(lanes.n) as i:  # a law like x' = k / x
            at_pole = is_undefined & lanes.state[i].equals(0.0) & lanes.rates(0)[i].equals(math.inf)
            lanes.state[i] = select(at_pole & _is_its_own_pole(lanes, i), OFF_POLE, lanes.state[i])
        lanes.evaluate(lanes.state, lanes.rates(0))


def _is_its_own_pole(lanes: Lanes, i: Value) -> Value:
    """Whether the rate is infinite a little later too, so that the time is not the cause."""
    return lanes.rows.probes[i].equals(math.inf)


def _leave_time_zero(lanes: Lanes, stuck: Value) -> None:
    """For sin(t) / t or a log-normal density. The integral so far must vanish; that of 1 / t does not."""
    point, (soon, later) = lanes.rows.nudged, JUST_AFTER
    at_soon, at_later = lanes.rows.probes, lanes.rows.probes.at(lanes.model.rate_rows)
    copy(lanes.n, lanes.state, point)
    for time, out in ((soon, at_soon), (later, at_later)):
        point[lanes.n] = lanes.time + time
        lanes.evaluate(point, out)
    vanishes = Var(stuck)
    with loop(lanes.n) as i:
        area = abs(at_soon[i]) * soon
        vanishes.set(vanishes & (area < math.inf) & (area <= 1e-3 * abs(at_later[i]) * later))
    lanes.state[lanes.n] = select(vanishes, soon, lanes.time)
