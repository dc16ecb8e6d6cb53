"""Writes a model's formulas as the three kinds of function that the integrators call.

Arrays are [row, lane]. A state array has the states, the time, and in scalar functions the events' flags.

- scalar (vector, columns, settings, state, out): for one lane, at the start of a segment.
- vector (constants, state, extra, out): for all lanes. What does not vary comes from `constants`.
- tangent (block, derivatives, change, out): for one lane, with a block of unknowns side by side.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from engine.kernel.calculus import jacobian
from engine.kernel.flow import FLOATS, INTS, Parameter, call, function, loop, when
from engine.kernel.formulas import Emitter
from engine.kernel.host import LANES
from engine.kernel.listing import listing
from engine.kernel.memory import Buffer
from engine.kernel.values import FLOAT, INT, Type, Value, constant, lane_numbers, select
from engine.model.definitions import depending_on
from engine.model.expr import TIME, ZERO, Expr, symbol, symbols_in, walk
from engine.model.protocol import INPUT
from engine.model.system import System
from engine.solve.events import flags
from engine.solve.runs import LARGE
from engine.solve.switches import on_entry

_TOGETHER = 32  # outputs whose instructions may be mixed
_MOST_ZEROS = 200  # among the outputs, that are stored one by one
# Instructions in one function. LLVM's time grows faster than that, but parts cannot share results.
_PART, _DEAR_PART = 600, 4_000

_UNUSED = symbol("@unused")

Entries = Mapping[tuple[int, int], Expr]


def in_parts(
    name: str,
    parameters: Sequence[Parameter],
    items: Iterable[Any],
    begin: Callable[..., Callable[[Any], None]],
    length: int = _PART,
) -> int:
    """Defines a function that does `begin(*arguments)(item)` for each item. Gives its length."""
    text, left = listing.get(), list(items)[::-1]
    first_name, parts = text.names, [name]
    while parts:
        with function(parts.pop(), *parameters) as arguments:
            write_item = begin(*arguments)
            while left and len(text.body) < length:
                write_item(left.pop())
            if left:
                parts.append(f"{name}_{len(left)}")
                call(parts[0], *arguments, last=True)
    return text.names - first_name


def _unsigned(entry: Expr) -> Expr:
    return entry.args[0] if entry.op == "neg" else entry


def stored(entries: Entries) -> list[Expr]:
    """What a tangent must be given: each entry once, without its sign, unless it is a number."""
    return list(dict.fromkeys(_unsigned(entry) for entry in entries.values() if not entry.is_number))


def dynamics_of(system: System) -> list[Expr]:
    """Every formula that bears on the states."""
    of_events = [formula for event in system.events for formula in event.formulas]
    return [*system.initial, *system.rates, *system.jumps, *of_events]


def unknowns_in(formulas: Sequence[Expr], system: System) -> list[int]:
    """Those that gradients are taken by. An input is a column that the experimenter chooses."""
    used = set(symbols_in(formulas))
    return [k for k, name in enumerate(system.unknowns) if name in used and not name.startswith(INPUT)]


class FunctionWriter:
    def __init__(self, system: System, lanes: int) -> None:
        self.lanes = lanes
        # One solve of a large model takes less time than compiling it well.
        listing.get().is_hurried = lanes < LANES and len(system.states) >= LARGE
        self.states = [symbol(name) for name in system.states]
        self.directions = unknowns_in(dynamics_of(system), system)
        # Two vectors at once cost less than two in turn, unless the second is empty.
        vectors = -(-len(self.directions) // LANES)
        self.block = LANES if vectors in (1, 3) else 2 * LANES
        self.variables = [*self.states, TIME, *(symbol(system.unknowns[k]) for k in self.directions)]
        self.constants: dict[Expr, int] = {}
        self.lengths: dict[str, int] = {}
        self._state_row = {state: row for row, state in enumerate([*self.states, TIME])}
        self._scalar_row = {name: row for row, name in enumerate([*self._state_row, *flags(system.events)])}
        self._scalar_row |= {on_entry(state): row for state, row in self._state_row.items()}
        self._unknown = {symbol(name): k for k, name in enumerate(system.unknowns)}
        self._setting = {symbol(name): k for k, name in enumerate(system.settings)}

    def derivatives(self, formulas: Sequence[Expr], by_time: bool = False) -> dict[tuple[int, int], Expr]:
        """By the states, perhaps the time, and the unknowns that act on the states."""
        return jacobian(formulas, [v if by_time or v is not TIME else _UNUSED for v in self.variables])

    def constant_row(self, formula: Expr) -> int:
        return self.constants.setdefault(formula, len(self.constants))

    def _outputs(self, emit: Emitter, out: Buffer) -> Callable[[tuple[int, Expr]], None]:
        return lambda output: out.__setitem__(output[0], emit(output[1]))

    def scalar(self, name: str, outputs: Sequence[Expr]) -> None:
        def begin(vector: Buffer, columns: Buffer, settings: Buffer, state: Buffer, out: Buffer) -> Callable:
            def given(node: Expr) -> Value | None:
                if node in self._unknown:
                    return vector[columns[self._unknown[node]]]
                if node in self._setting:
                    return settings[self._setting[node]]
                return None if node.args else self._lane(state)[self._scalar_row[node]]

            return self._outputs(Emitter(FLOAT, given), self._lane(out))

        self.lengths[name] = in_parts(name, [FLOATS, INTS, FLOATS, FLOATS, FLOATS], enumerate(outputs), begin)

    def vector(
        self, name: str, outputs: Sequence[Expr], extras: Sequence[Expr] = (), kind: Type = FLOAT
    ) -> None:
        is_dear = any(node.op in ("exp", "exp2", "log", "log2") for node in walk(outputs))
        length = _DEAR_PART if is_dear else _PART
        extra_row = {extra: row for row, extra in enumerate(extras)}
        varying = depending_on([*self._state_row, *extras], outputs)
        rows = [row for row, output in enumerate(outputs) if output is not ZERO]
        clears = len(outputs) - len(rows) > _MOST_ZEROS
        rows = rows if clears else list(range(len(outputs)))

        def begin(*arrays: Buffer) -> Callable:
            constants, state, extra, out = (array.retyped(kind * self.lanes) for array in arrays)

            def given(node: Expr) -> Value | None:
                if node not in varying:
                    return constants[self.constant_row(node)]
                if node in extra_row:
                    return extra[extra_row[node]]
                return None if node.args else state[self._state_row[node]]

            emit = Emitter(kind * self.lanes, given)

            def write_rows(first: int) -> None:
                if first == 0 and clears:
                    with loop(len(outputs)) as cleared:
                        out[cleared] = 0.0
                together = rows[first : first + _TOGETHER]
                if is_dear:
                    emit.overlap([node for node in walk(outputs[row] for row in together) if node in varying])
                for row in together:
                    out[row] = emit(outputs[row])

            return write_rows

        self.lengths[name] = in_parts(
            name, [FLOATS] * 4, range(0, len(rows) + clears, _TOGETHER), begin, length
        )

    def tangent(
        self,
        name: str,
        size: int,
        entries: Entries,
        given: Sequence[Expr],
        add: bool = False,
        kind: Type = FLOAT,
    ) -> None:
        """`entries` are derivatives by `variables`, and are among `given`. With `add`, `out` is added to."""
        rows = {entry: row for row, entry in enumerate(given)}
        by_state: dict[int, list[tuple[int, Expr]]] = defaultdict(list)
        by_block: dict[int, dict[int, list[tuple[int, Expr]]]] = defaultdict(lambda: defaultdict(list))
        for (row, variable), entry in entries.items():
            block, place = divmod(variable - len(self._state_row), self.block)
            if block < 0:
                by_state[row].append((variable, entry))
            else:
                by_block[block][row].append((place, entry))

        def begin(block: Value, derivatives: Buffer, change: Buffer, out: Buffer) -> Callable:
            change, out = (array.retyped(kind * self.block) for array in (change, out))
            derivatives = self._lane(derivatives.retyped(kind))

            def value(entry: Expr) -> Value:
                if entry.is_number:
                    return constant(entry.value, kind)
                size = derivatives[rows[_unsigned(entry)]]
                return -size if entry.op == "neg" else size

            def write_product(row: int) -> None:
                terms = [out[row]] if add else []
                terms += [value(entry) * change[state] for state, entry in by_state[row]]
                out[row] = sum(terms[1:], terms[0]) if terms else 0.0

            def write_forcing(number: int) -> None:
                with when(block.equals(number)):
                    for row, terms in by_block[number].items():
                        total = out[row]
                        for place, entry in terms:
                            total = select(
                                lane_numbers(self.block).equals(place), total + value(entry), total
                            )
                        out[row] = total

            return lambda item: write_product(item) if item < size else write_forcing(item - size)

        items = [row for row in range(size) if row in by_state or not add] + [size + b for b in by_block]
        self.lengths[name] = in_parts(name, [INT, FLOATS, FLOATS, FLOATS], items, begin)

    def _lane(self, array: Buffer) -> Buffer:
        """Scalar and tangent functions are given the address of their own lane."""
        return array.rows(self.lanes).lane(0)
