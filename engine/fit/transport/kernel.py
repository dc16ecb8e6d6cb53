"""Applies triangular maps, in either direction, to a point in each lane.

It must go unknown by unknown, which in NumPy would cost more than the solves that it saves.
"""

from engine.fit.transport import layout
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.host import LANES
from engine.kernel.maths import exp, log, sqrt
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import FLOAT, INT, Value, constant, lane_numbers, maximum, minimum, select

_SPACING = float(layout.LATENT_KNOTS[1] - layout.LATENT_KNOTS[0])


@kernel(INT, INT, INT, INTS, INTS, FLOATS, INTS, INTS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, optimise=False)
def apply_maps(
    to_latent: bool,
    count: Value,
    size: Value,
    maps: Value,
    spans: Buffer,
    order: Buffer,
    rows: Buffer,
    edges: Buffer,
    terms: Buffer,
    coefficients: Buffer,
    scratch: Buffer,
    given: Buffer,
    answers: Buffer,
    costs: Buffer,
) -> None:
    """`given` is [unknown, point], and `costs` get each point's negative log-density less a constant.

    Towards the latent side every map takes every point, and has answers and costs of its own.
    From it, each map takes only the points between two neighbouring `spans`.
    """
    bases = scratch.rows(LANES)
    bases[0] = 1.0

    def regression(number: Value) -> Value:
        total = Var(0.0, FLOAT * LANES)
        with loop(edges[number], edges[number + 1]) as term:
            product = coefficients[term]
            for factor in range(layout.FACTORS):
                product = product * bases[terms[layout.FACTORS * term + factor]]
            total.set(total + product)
        return total.get()

    with loop(maps) as which:
        answer, cost = (
            (answers.at(which * size * count), costs.at(which * count)) if to_latent else (answers, costs)
        )
        end = count if to_latent else spans[which + 1]
        with loop(0 if to_latent else spans[which], end, LANES) as first:
            inside, total = lane_numbers(LANES) < end - first, Var(0.0, FLOAT * LANES)
            with loop(size) as place:
                number = which * size + place
                row, at = rows.at(layout.ROW * number), order[number] * count + first
                mean = regression(2 * number)
                log_scale = maximum(regression(2 * number + 1), row[layout.LEAST_LOG_SCALE])
                scale = exp(minimum(log_scale, row[layout.MOST_LOG_SCALE]))
                step = _forwards if to_latent else _backwards
                value, latent, stretch = step(row, given.load(at, LANES, inside), mean, scale)
                answer.store(at, latent if to_latent else row[layout.CENTRE] + row[layout.SD] * value, inside)
                total.set(total + 0.5 * latent * latent + log(row[layout.SD] * stretch))
                _set_bases(bases.at(1 + layout.BASES_EACH * place), row, value)
            cost.store(first, total.get(), inside)


def _forwards(row: Buffer, given: Value, mean: Value, scale: Value) -> tuple[Value, Value, Value]:
    """From one unknown of a point: its standardised value, its latent one, and ∂value / ∂latent."""
    value = (given - row[layout.CENTRE]) / row[layout.SD]
    above, below = _clearances(row, value)
    residual = (value + row[layout.SOFTNESS] * log(above / below) - mean) / scale
    latent_knot, knot, slope = _segment(row, residual, by_residual=True)
    return value, latent_knot + (residual - knot) / slope, scale * slope * _bend_slope(above, below)


def _backwards(row: Buffer, latent: Value, mean: Value, scale: Value) -> tuple[Value, Value, Value]:
    """The same from the latent value."""
    latent_knot, knot, slope = _segment(row, latent, by_residual=False)
    value = _within_bounds(row, mean + scale * (knot + (latent - latent_knot) * slope))
    return value, latent, scale * slope * _bend_slope(*_clearances(row, value))


def _set_bases(own: Buffer, row: Buffer, value: Value) -> None:
    own[0] = value
    for k, side in enumerate(layout.HINGE_SIDES):
        past = side * (value - row[layout.HINGES + k])
        own[1 + k] = past + sqrt(past * past + layout.ROUNDING)


def _bend_slope(above: Value, below: Value) -> Value:
    return above * below / (above + below - above * below)


def _clearances(row: Buffer, value: Value) -> tuple[Value, Value]:
    """1 far from the lower and the upper bound, and 0 on it."""
    softness = row[layout.SOFTNESS]
    return (
        1.0 - exp((row[layout.LOWER] - value) / softness),
        1.0 - exp((value - row[layout.UPPER]) / softness),
    )


def _within_bounds(row: Buffer, free: Value) -> Value:
    """Leaves a value that is well inside the bounds as it is, and bends all others in."""

    def softplus(excess: Value) -> Value:
        return maximum(excess, 0.0) + softness * log(1.0 + exp(-abs(excess) / softness))

    softness = row[layout.SOFTNESS]
    return free + softplus(row[layout.LOWER] - free) - softplus(free - row[layout.UPPER])


def _segment(row: Buffer, value: Value, by_residual: bool) -> tuple[Value, Value, Value]:
    """Where the value's piece of the line from latent to residual starts, on both axes, and its slope."""
    knots = row.at(layout.RESIDUALS)
    latent, start, end = constant(layout.LATENT_KNOTS[0]), knots[0], knots[1]
    for k, latent_knot in enumerate(layout.LATENT_KNOTS.tolist()[1:-1], 1):
        past = value >= (knots[k] if by_residual else latent_knot)
        latent = select(past, latent_knot, latent)
        start, end = select(past, knots[k], start), select(past, knots[k + 1], end)
    return latent, start, (end - start) / _SPACING
