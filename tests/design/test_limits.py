"""What bars settings, and how the gain falls off around them, where both have closed forms."""

import numpy as np
import pytest

from engine.design.tuning.attempt import TuningGoal, full_margins, landscape
from engine.design.tuning.falloff import falloff
from engine.design.tuning.watch import prices

MENU = """observables = {{ y = "dose * log10(a)", level = "dose * b * x" }}
perturbations.p = {{ price = "1 + 3 * dose^2", vary.dose = {{ bounds = [0, 2] }} }}
assays.read = {{ price = 2, observe = ["y"], times = [1] }}
constraints.toxic = {{ holds = "level < {}", risk = 0.25 }}
constraints.weak = {{ holds = "level > 0.001", risk = 0.1 }}"""
DESIGNS = np.array([[0.5, 2], [1, 0.25], [1, 1]])  # the doses of two purchases


def test_a_design_costs_what_its_purchases_do(bench_of):
    land, _ = landscape(*bench_of(MENU.format(3)), TuningGoal(100, copies=2))
    assert prices(land.layout, DESIGNS) == pytest.approx([18.75, 9.1875, 12])


def test_a_margin_is_that_of_the_member_at_the_risk_at_its_worst_moment(bench_of):
    """The level falls from dose · b to 1/e of that. One standard error under the risks of 1,000 members are
    0.2363 and 0.0905, which are the 22nd and the 8th of the 96 watched, and the 236th and the 90th of all."""
    bench, family = bench_of(MENU.format(3))
    land, _ = landscape(bench, family, TuningGoal(100, copies=2))

    def exact(count, high, low):
        levels = DESIGNS[..., None] * np.sort(bench.models[0].vectors[:count, 1])
        return np.stack([1 - levels[..., -high] / 3, levels[..., low - 1] / np.e / 0.001 - 1], axis=-1)

    assert land.watch.names == ["toxic", "weak"]
    assert land.watch.margins(DESIGNS) == pytest.approx(exact(96, 22, 8), rel=1e-3)
    assert full_margins(bench, land, DESIGNS[0]) == pytest.approx(exact(1000, 236, 90)[0], rel=1e-3)


@pytest.mark.parametrize(("money", "blamed"), [(100, ["toxic"]), (6.5, [])])
def test_the_gain_falls_off_as_the_information_does_and_a_limit_is_blamed_only_if_money_would_go_past_it(
    bench_of, money, blamed
):
    bench, family = bench_of(MENU.format(3))
    [row], limits = falloff(bench, (family, TuningGoal(money), {"dose": 1.0}))
    doses = np.array(row["values"])
    assert (row["chosen"], doses.max(), limits) == (1, 2, blamed) and doses.min() < 0.2
    assert row["gains"] == pytest.approx(np.log(1 + 4 * doses**2) / np.log(5), abs=1e-3)
    assert row["prices"] == pytest.approx(3 + 3 * doses**2)
    most = 3 / np.sort(bench.models[0].vectors[:, 1])[-236]
    assert row["barred"] == ["toxic" * bool(dose > most) for dose in doses]
