import numpy as np
import pytest

from engine.kernel.calculus import directional, jacobian
from engine.kernel.formulas import compile_elementwise
from engine.model.expr import OPERATIONS, apply, evaluate, symbol

x, y, z = symbol("x"), symbol("y"), symbol("z")
ARITY = {"where": 3, **dict.fromkeys(("add", "sub", "mul", "div", "pow", "min", "max", "lt", "le", "eq"), 2)}
EVERY_OPERATION = [apply(op, *(x, y, z)[: ARITY.get(op, 1)]) for op in OPERATIONS] + [x**5, x**-2]


def test_every_operation_agrees_with_numpy_also_at_special_values():
    points = np.array([0, 1, -1, 2, -2, 3, 0.3, -0.7, 17.5, -40.25, 1e-5, np.nan])
    values = {"x": points[:, None], "y": points, "z": 7.0}
    found = compile_elementwise(EVERY_OPERATION, "xyz")(*values.values())
    for formula, ours, theirs in zip(EVERY_OPERATION, found, evaluate(EVERY_OPERATION, values), strict=True):
        theirs = np.broadcast_to(theirs, ours.shape)
        compared = np.isfinite(theirs) if "gamma" in formula.op else np.full(ours.shape, True)
        np.testing.assert_allclose(
            ours[compared],
            theirs[compared],
            rtol=1e-11,
            atol=2e-11 * ("2" in formula.op),
            err_msg=repr(formula),
        )


@pytest.mark.parametrize(
    ("op", "points", "rtol"),
    [
        ("exp", [*np.linspace(-708, 709, 20001), -800, 800, np.inf, -np.inf], 1e-15),
        ("log", [*np.geomspace(5e-324, 1e308, 9001), *np.linspace(0.5, 2, 9001), np.inf, -np.inf], 1e-15),
        (
            "log_ndtr",
            [*-np.geomspace(1e-9, 1e150, 2001), *np.linspace(-40, 37, 9001), np.inf, -np.inf],
            1e-11,
        ),
    ],
)
def test_polynomial_functions_are_accurate_over_their_whole_range(op, points, rtol):
    (found,) = compile_elementwise([apply(op, x)], "x")(np.array(points))
    np.testing.assert_allclose(found, evaluate([apply(op, x)], {"x": np.array(points)})[0], rtol=rtol)


@pytest.mark.parametrize("point", [(0.4, 1.7, 0.9), (1.6, 0.3, -2.0), (-0.6, 2.5, 1.0)])
def test_derivatives_agree_with_central_differences(point):
    entries = jacobian(EVERY_OPERATION, [x, y, z])
    shifted = np.array(point)[:, None, None] + 1e-6 * np.eye(3)[:, :, None] * [1, -1]
    values = dict(zip("xyz", point, strict=True))
    for row, around in enumerate(evaluate(EVERY_OPERATION, dict(zip("xyz", shifted, strict=True)))):
        if np.isfinite(around).all():
            found = [evaluate([entries[row, k]], values)[0] if (row, k) in entries else 0 for k in range(3)]
            assert found == pytest.approx(around @ [1, -1] / 2e-6, rel=1e-6, abs=1e-8), EVERY_OPERATION[row]


def test_a_zero_dose_under_a_hill_exponent_has_zero_derivatives():
    (change,) = directional([(x / y) ** z], {y: y, z: z})
    assert evaluate([change], {"x": 0.0, "y": 2.0, "z": 0.5}) == [0]


def test_inputs_may_be_slices_of_columns_or_one_row_for_all():
    table, row = np.arange(60.0).reshape(3, 20), np.arange(11.0)
    (found,) = compile_elementwise([x - y * z], "xyz")(table[:, 2:13], row, table[:, :1])
    assert (found == table[:, 2:13] - row * table[:, :1]).all()


def test_the_quick_pair_for_powers():
    points = np.array([*np.linspace(-1000, 1000, 40001), 1e300, -1e300, np.inf, -np.inf, np.nan])
    sizes = np.array([*np.geomspace(1e-300, 1e300, 40001), 0, -1, np.inf, np.nan, 1])
    found = compile_elementwise([apply("exp2", x), apply("log2", y)], "xy")(points, sizes)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found[0], np.exp2(points), rtol=1e-11)
        np.testing.assert_allclose(found[1], np.log2(sizes), rtol=0, atol=2e-11)
