import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.model.expr import TIME, evaluate, number, symbol, walk
from engine.model.lower import lower
from engine.model.model import Model
from engine.model.protocol import Change, Protocol, Step, TimedStep
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

a, b, c, x = map(symbol, "abcx")
DRIFT = Model(
    "drift",
    initial={"a": number(2), "b": number(3), "c": a * b, "x": a + 1},
    rules={"speed": a + 2 * b + c},
    rates={"x": symbol("speed")},
)


def change(target, kind, value):
    return Change(target, kind, number(value) if isinstance(value, int | float) else value)


def changes(operands):
    one = st.builds(change, st.sampled_from("abcx"), st.sampled_from(["set", "scale", "add"]), operands)
    return st.lists(one | st.builds(change, st.just("speed"), st.just("scale"), operands), max_size=3).map(
        tuple
    )


NUMBERS = st.sampled_from([0, 0.5, 1, 2, 3])
OPERANDS = NUMBERS | st.builds(
    lambda name, k: name * k + 1, st.sampled_from([a, b, c, x, TIME, symbol("speed")]), NUMBERS
)
PROTOCOLS = st.builds(
    Protocol,
    changes(OPERANDS),
    st.lists(st.builds(Step, st.sampled_from([1.0, 2.0, 3.0, 4.0]), changes(OPERANDS)), max_size=5).map(
        tuple
    ),
    start=st.sampled_from([0.0, 1.0]),
    read_after_steps=st.booleans(),
)


def by_hand(protocol, first_a, until):
    """DRIFT's quantities, straight from the definition of a protocol. Here "speed" is the rule's factor."""

    def changed(name, value, all_changes, seen):
        seen = {**seen, "speed": seen["speed"] * (seen["a"] + 2 * seen["b"] + seen["c"])}
        for each in (each for each in all_changes if each.target == name):
            operand = evaluate([each.value], seen)[0]
            value = {"set": operand, "scale": value * operand, "add": value + operand}[each.kind]
        return value

    def run_to(time):
        now["x"] += (time - now[TIME.name]) * now["speed"] * (now["a"] + 2 * now["b"] + now["c"])
        now[TIME.name] = time

    usual = {"a": first_a, "b": 3, "c": 3 * first_a, "x": first_a + 1, "speed": 1, TIME.name: protocol.start}
    now = {name: changed(name, value, protocol.changes, usual) for name, value in usual.items()}
    now["c"] = changed("c", now["a"] * now["b"], protocol.changes, usual)
    now["x"] = changed("x", now["a"] + 1, protocol.changes, usual)
    for time in sorted({step.time for step in protocol.steps}):
        if time < until or (time == until and (protocol.read_after_steps or time == protocol.start)):
            run_to(time)
            together = [each for step in protocol.steps if step.time == time for each in step.changes]
            now = {name: changed(name, value, together, now) for name, value in now.items()}
    run_to(until)
    return [now[name] for name in "abcx"]


@given(st.lists(PROTOCOLS, min_size=1, max_size=5))
def test_one_system_serves_any_set_of_protocols(protocols):
    system, schedules = lower(DRIFT, ["a"], protocols, [a, b, c, x])
    times = np.array([1, 2, 2.5, 4, 5])
    for protocol, schedule in zip(protocols, schedules, strict=True):
        values, _ = solve_reference(
            system, schedule, [1.5], times.repeat(4), np.tile(range(4), 5), Accuracy()
        )
        expected = [value for time in times for value in by_hand(protocol, 1.5, time)]
        assert values == pytest.approx(expected, rel=1e-9)


@settings(max_examples=8)
@given(st.lists(PROTOCOLS, min_size=3, max_size=6))
def test_so_does_the_default_path(protocols):
    times = np.array([1, 2, 2.5, 4, 5])
    requests = [Request(protocol, formula, times) for protocol in protocols for formula in (a, b, c, x)]
    solution = Simulator(DRIFT, ["a"], protocols, [a, b, c, x]).plan(requests, 1).solve(np.array([[1.5]]))
    expected = [np.transpose([by_hand(protocol, 1.5, time) for time in times]) for protocol in protocols]
    assert solution.values[0] == pytest.approx(np.ravel(expected), rel=1e-9)


def test_the_system_does_not_grow_with_protocols_that_differ_in_numbers():
    def size(count):
        doses = [
            Protocol((change("a", "scale", k + 2),), (Step(k, (change("x", "add", (k + 2) / b),)),))
            for k in range(count)
        ]
        system, _ = lower(DRIFT, ["a", "b"], doses, [x])
        return len(walk([*system.initial, *system.rates, *system.jumps])), len(system.states)

    assert size(300) == size(3)


def test_swapping_refers_to_unperturbed_values(curve):
    swap = Protocol((change("a", "set", b), change("b", "set", a)))
    assert curve(DRIFT, "10 * a + b", [0], swap) == [32]


def test_an_initial_value_can_be_an_unknown(curve):
    assert curve(DRIFT, "x + offset", [0, 1], x=10, offset=0.5) == pytest.approx([10.5, 24.5])


@pytest.mark.parametrize("at", [number(0), number(1), symbol("lag"), -symbol("lag")], ids=repr)
@pytest.mark.parametrize(("length", "given"), [(2.0, 8.0), (0.0, 8.0), (-0.5, math.nan)])
def test_an_infusion_whose_length_is_unknown_gives_its_dose_or_fails(load, curve, at, length, given):
    model = load("x' = 0; x = 0; lag = 1; span = 1")
    dosed = Protocol(timed=(TimedStep(at, (Change("x", "add", number(8)),), symbol("span")),))
    assert curve(model, "x", [5], dosed, span=length, lag=1.0) == pytest.approx([given], nan_ok=True)


def test_many_compounding_steps(curve):
    steps = tuple(Step(time, (change("a", "add", 1),)) for time in range(1, 201))
    assert curve(DRIFT, "a", [100, 100.5, 300], Protocol(steps=steps)) == pytest.approx([101, 102, 202])


@pytest.mark.parametrize("start", [0.0, 10.0])
def test_preequilibration_keeps_the_genotype_and_then_takes_the_treatment(load, curve, start):
    model = load("x' = source - k * x; x = 0; source = 1; k = 1e-3")
    treatment = Step(start, (change("source", "set", 0), change("x", "add", 5)))
    protocol = Protocol((change("k", "scale", 2),), (treatment,), preequilibrate=True, start=start)
    assert curve(model, "x", [start, start + 500], protocol) == pytest.approx([505, 505 / math.e], rel=1e-6)


@pytest.mark.parametrize("growth", ["", "V' = 0", "V' = 1"])
def test_a_step_that_resizes_keeps_concentrations(load, curve, growth):
    model = load(
        f"compartment V = 2; species A in V = 3, B in V = 3; substanceOnly species C in V = 3; {growth}"
    )
    step = Step(1, (change("V", "set", 8), change("A", "set", 5)))
    protocol = Protocol(steps=(step,), read_after_steps=True)
    before = 2 if growth.endswith("1") else 3
    assert [curve(model, name, [1], protocol)[0] for name in "ABCV"] == pytest.approx([5, before, 3, 8])


@pytest.mark.parametrize(("read_after_steps", "expected"), [(True, [22, 22]), (False, [2, 12])])
def test_an_event_at_a_steps_time(load, curve, read_after_steps, expected):
    protocol = Protocol(steps=(Step(1, (change("x", "add", 10),)),), read_after_steps=read_after_steps)
    assert list(curve(load("x = 1; at time >= 1: x = 2 * x"), "x", [1, 2], protocol)) == expected


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [
        (Protocol((change("speed", "set", 1),)), "'speed' is computed by a rule"),
        (Protocol((change("sped", "scale", 1),)), "Did you mean 'speed'"),
        (Protocol(steps=(Step(-1, ()),)), "step at -1"),
        (Protocol(start=2), "no reading at time 1"),
    ],
)
def test_refusals(protocol, cause):
    with pytest.raises(InputError, match=cause):
        Simulator(DRIFT, [], [protocol], [x]).plan([Request(protocol, x, np.array([1.0]))], 0)


def test_requests_share_integrations_and_are_answered_in_order():
    plain, doubled = Protocol(), Protocol((change("speed", "scale", 2),))
    requests = [
        Request(plain, x, np.array([1.0, 0.0])),
        Request(doubled, x, np.array([1.0])),
        Request(plain, a, np.array([5.0])),
        Request(plain, x, np.array([1.0]), np.array([1])),
    ]
    plan = Simulator(DRIFT, ["a"], [plain, doubled, plain], [x, a]).plan(requests, 2)
    solution = plan.solve(np.array([[2.0, 1.0]]))
    assert solution.values[0] == pytest.approx([17, 3, 31, 2, 12])
    assert solution.failed_at.shape == (1, 3)
