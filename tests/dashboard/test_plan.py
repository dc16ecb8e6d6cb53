"""The Plan page, the goals and the picker's gains, on a real run."""

import asyncio
import re

import pytest

import edentui
from campaigns.catalogue import locate
from engine.record.run import RunDirectory


@pytest.fixture
def study(write, tmp_path):
    file = write(f"goals = {{ k2 = 0.1, k3 = 0.5 }}\n{locate('pathway').read_text()}")
    with edentui.load_campaign(file).start(tmp_path / "run", workers=1, seed=0, version_space=500) as study:
        study.proposals()
        yield study


def test_the_goals_the_plan_and_the_gains_are_shown(study, dashboard):
    async def operate():
        async with dashboard(RunDirectory(study.directory), size=(110, 34)) as operator:
            await operator.sees("Goals: 1 of 2 met", "k2", "for 0.1", "met 0.5")
            await operator.press(next(key for key, name in tabs(operator) if name == "Plan"))
            await operator.sees(
                "least sum found", plan.experiments[0]["id"], "parameters", "From these alone"
            )
            await operator.press("enter")
            await operator.type("0")
            await operator.press("enter")
            await operator.sees("No sum up to 0")
            await operator.press("a", "o")
            await operator.type("binding")
            await operator.sees("D_param -", "binding: Measure")
            shown = re.search(r"D_param -(\d+)%, D_pred \S+ binding", operator.screen)
            assert int(shown[1]) / 100 == pytest.approx(gain, abs=0.06)

    def tabs(operator):
        return re.findall(r" (\d) ([A-Z]\w+)", operator.screen)

    plan, gain = study.plan(), study.assess("binding").gain
    asyncio.run(operate())
