"""Applies a triangular map, in either direction, to a point in each lane.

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


@kernel(INT, INT, INTS, FLOATS, INTS, INTS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, optimise=False)
def apply_map(
    to_latent: bool,
    count: Value,
    size: Value,
    order: Buffer,
    rows: Buffer,
    edges: Buffer,
    terms: Buffer,
    coefficients: Buffer,
    scratch: Buffer,
    given: Buffer,
    answer: Buffer,
    log_stretch: Buffer,
) -> None:
    """`given` and `answer` are [unknown, point]. `log_stretch` gets log |∂point / ∂latent|."""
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

    with loop(0, count, LANES) as first:
        inside, total = lane_numbers(LANES) < count - first, Var(0.0, FLOAT * LANES)
        with loop(size) as place:
            row, at = rows.at(layout.ROW * place), order[place] * count + first
            mean = regression(2 * place)
            log_scale = maximum(regression(2 * place + 1), row[layout.LEAST_LOG_SCALE])
            scale = exp(minimum(log_scale, row[layout.MOST_LOG_SCALE]))
            if to_latent:
                value = (given.load(at, LANES, inside) - row[layout.CENTRE]) / row[layout.SD]
                above, below = _clearances(row, value)
                residual = (value + row[layout.SOFTNESS] * log(above / below) - mean) / scale
                latent_knot, knot, slope = _segment(row, residual, by_residual=True)
                answer.store(at, latent_knot + (residual - knot) / slope, inside)
            else:
                latent = given.load(at, LANES, inside)
                latent_knot, knot, slope = _segment(row, latent, by_residual=False)
                value = _within_bounds(row, mean + scale * (knot + (latent - latent_knot) * slope))
                above, below = _clearances(row, value)
                answer.store(at, row[layout.CENTRE] + row[layout.SD] * value, inside)
            total.set(total + log(row[layout.SD] * scale * slope / (1.0 / above + 1.0 / below - 1.0)))

            own = bases.at(1 + layout.BASES_EACH * place)
            own[0] = value
            for k, side in enumerate(layout.HINGE_SIDES):
                past = side * (value - row[layout.HINGES + k])
                own[1 + k] = past + sqrt(past * past + layout.ROUNDING)
        log_stretch.store(first, total.get(), inside)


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
