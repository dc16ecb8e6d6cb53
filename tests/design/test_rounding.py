"""Round settings, on hills whose shape is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.rounding import rounded
from engine.design.tuning.search import Landscape
from engine.design.tuning.watch import ConstraintWatch


@pytest.fixture
def hill(campaign_from):
    """A landscape whose gain is any function of the designs. A dose costs its size."""

    def landscape(gains, vary="bounds = [0.001, 1000]", times="[1]", money=1e6):
        campaign = campaign_from(
            "x' = -k * dose * x; x = 1; k = 1; dose = 1",
            f"""budget = 1e6
            noise.absolute = 1
            parameters.k.bounds = [0.1, 10]
            perturbations.p = {{ price = "dose", vary.dose = {{ {vary} }} }}
            assays.a = {{ price = 0, observe = ["x"], times = {times} }}""",
        )
        layout = DesignLayout(campaign.problem.experiments["p/a"])
        return Landscape(layout, SimpleNamespace(gains=gains), ConstraintWatch(layout, [], []), money)

    return landscape


def parabola(top, widths, height=1.0):
    return lambda designs: height - (((designs - top) / widths) ** 2).sum(axis=1)


@pytest.mark.parametrize(
    ("reach", "expected"),
    [(40, 100), (20, 150), (5, 140), (2.5, 135), (0.5, 137), (0.1, 137.2), (0.001, 137.238)],
)
@pytest.mark.parametrize(("height", "allowed"), [(0.1, 0.0008), (1, 0.008), (10, 0.008)])
def test_the_roundest_number_that_loses_little_enough_is_taken(hill, reach, expected, height, allowed):
    """That is 0.8% of the gain, or of a gain of 1. It is lost at the distance `reach` from the top."""
    land = hill(parabola(137.2384, reach / allowed**0.5, height))
    assert rounded(land, np.array([137.2384])).tolist() == [expected]


def test_a_dose_is_rounded_down_where_up_would_cost_too_much(hill):
    land = hill(lambda designs: designs[:, 0] / 1000, money=139.9)
    assert rounded(land, np.array([139.9])).tolist() == [139]


def test_a_dose_ends_on_a_step_though_that_loses_more(hill):
    land = hill(parabola(137.2, 3), vary="bounds = [1, 1000], step = 3")
    assert rounded(land, np.array([137.2])).tolist() == [136]


def test_all_numbers_together_lose_no_more_than_is_allowed_and_times_stay_apart(hill):
    rng = np.random.default_rng(0)
    land = hill(None, times="{ start = 0, stop = 24 }, choose_times = 4, min_spacing = 1.5")
    own, losses = land.layout.columns["times"], []
    for top in land.layout.repaired(land.layout.from_unit(rng.uniform(size=(40, 5)))):
        land.judge.gains = parabola(top, top * 10 ** rng.uniform(-1, 0.5, 5))
        design = rounded(land, top)
        assert np.diff(design[own]).min() > 1.5 - 1e-9
        losses.append(1 - land.judge.gains(design[None])[0])
    assert 0.006 < max(losses) <= 0.008
