import shutil

import pytest

from edentui.dashboard.pages import PAGES
from engine.record.run import RunDirectory
from tests.loop.test_migration import OLD, contents


@pytest.mark.parametrize("name", ["chain", "finished"])
async def test_every_page_shows_a_run_of_format_1(dashboard, tmp_path, name):
    run = RunDirectory(shutil.copytree(OLD[name], tmp_path / name))
    state = run.state()
    async with dashboard(run, size=(140, 45)) as user:
        for number in range(1, len(PAGES) + 1):
            await user.press(str(number))
            await user.sees(f"round {state.round}")
        if state.proposals:
            await user.press("a")
            await user.sees(state.proposals[0].experiment, "chosen times")
    assert contents(run.path) == contents(OLD[name])
