"""Readouts and their gradients, from sampled states. Formulas that differ only in names share their code."""

import math
from dataclasses import dataclass

from engine.arrays import Floats, Ints
from engine.kernel.build import kernel
from engine.kernel.calculus import jacobian
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.formulas import Emitter
from engine.kernel.host import LANES
from engine.kernel.memory import Buffer, local
from engine.kernel.tables import unpack
from engine.kernel.values import FLOAT, INT, Value, lane_numbers, minimum
from engine.model.expr import Expr, substitute, symbol, symbols_in, where
from engine.model.system import System
from engine.solve.powers import ATOL, RTOL, guard_powers


@dataclass(frozen=True)
class Shape:
    """A formula of numbered arguments: first states, then unknowns, then settings and the time."""

    formula: Expr
    states: int
    unknowns: int
    arity: int


@dataclass(frozen=True)
class ReadingTable:
    """Readings, sorted by shape."""

    positions: int
    slots: int
    first_reading: Ints  # [shape + 1]
    first_argument: Ints  # [shape]
    arguments: Ints  # a sample's slot, a column, or an index into `numbers`
    gradient_columns: Ints  # beside each argument that is an unknown
    numbers: Floats
    position: Ints  # [reading]
    run: Ints  # [reading]


def _arguments(count: int) -> list[Expr]:
    return [symbol(f"@argument{k}") for k in range(count)]


def shapes_of(system: System) -> list[tuple[Shape, list[str]]]:
    """For each readout, its shape and the names of its arguments."""
    kind = dict.fromkeys(system.states, 0) | dict.fromkeys(system.unknowns, 1)
    found = []
    for readout in system.readouts:
        names = sorted(symbols_in([readout]), key=lambda name: kind.get(name, 2))
        kinds = [kind.get(name) for name in names]
        (formula,) = substitute([readout], dict(zip(map(symbol, names), _arguments(len(names)), strict=True)))
        found.append((Shape(formula, kinds.count(0), kinds.count(1), len(names)), names))
    return found


@kernel(INTS, INT, FLOATS, INT, FLOATS, FLOATS, INTS, INT, FLOAT, FLOAT, FLOATS, FLOATS, INT, optimise=False)
def read_out(
    shapes: list[Shape],
    with_gradients: bool,
    words: Buffer,
    count: Value,
    vectors: Buffer,
    width: Value,
    samples: Buffer,
    sample_tangents: Buffer,
    direction_columns: Buffer,
    directions: Value,
    rtol: Value,
    atol: Value,
    values: Buffer,
    gradients: Buffer,
    gradient_width: Value,
) -> None:
    """`direction_columns` is [run, direction]. Gradients are added to what is there."""
    table = unpack(ReadingTable, words)

    def add_through_states(slopes: list[tuple[Value, Value]], columns: Buffer, gradient: Buffer) -> None:
        total = local(FLOAT * LANES, 1)
        with loop(0, directions, LANES) as first:
            inside = lane_numbers(LANES) < directions - first
            terms = [
                slope * sample_tangents.load(at * directions + first, LANES, inside) for at, slope in slopes
            ]
            total[0] = sum(terms[1:], terms[0])
            with loop(minimum(directions - first, LANES)) as k:
                gradient[columns[first + k]] += total.rows(1)[k]

    def write_reading(shape: Shape, row: Value, reading: Value, first: Value) -> None:
        places = table.arguments.at(first)
        arguments, varying = _arguments(shape.arity), shape.states + shape.unknowns
        sources = [samples.at(row * table.slots)] * shape.states + [vectors.at(row * width)] * shape.unknowns
        sources += [table.numbers] * (shape.arity - varying)
        given = {ATOL: atol, RTOL: rtol} | {name: sources[k][places[k]] for k, name in enumerate(arguments)}
        emit = Emitter(FLOAT, given.get)
        (formula,), outside = guard_powers([shape.formula], arguments[: shape.states], with_gradients)
        position = row * table.positions + table.position[reading]
        values[position] = emit(where(outside, math.nan, formula))
        if with_gradients:
            gradient = gradients.at(position * gradient_width)
            slopes = {k: emit(slope) for (_, k), slope in jacobian([formula], arguments[:varying]).items()}
            for k in [k for k in slopes if k >= shape.states]:
                gradient[table.gradient_columns[first + k]] += slopes.pop(k)
            if slopes:
                by_slot = [(row * table.slots + places[k], slope) for k, slope in slopes.items()]
                add_through_states(by_slot, direction_columns.at(table.run[reading] * directions), gradient)

    with loop(count) as row:
        for number, shape in enumerate(shapes):
            first, own = table.first_reading[number], table.first_argument[number]
            with loop(first, table.first_reading[number + 1]) as reading:
                write_reading(shape, row, reading, own + (reading - first) * shape.arity)
