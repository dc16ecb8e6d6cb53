import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from benchmarks.staged_run import StagedRun
from edentui.dashboard.app import Dashboard
from engine.link.client import Follower
from engine.link.protocol import Reply
from engine.record.lock import Engine


class Operator:
    """Sits at a dashboard. Unless a real `send` is given, it also plays the engine."""

    def __init__(self, run, send=None):
        self.sent = []
        self.answer = send or (lambda request: Reply("Done."))
        self.live = {}  # what the reader reports in place of the run's own
        self._follower = Follower(run)
        self.app = Dashboard(run, lambda: replace(self._follower.poll(), **self.live), self._send)

    def _send(self, request):
        self.sent.append(request)
        return self.answer(request)

    def play_engine(self, status, progress=None, host=None):
        self.live = {"status": status, "progress": progress, "engine": host and Engine(host, 7)}

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        focused = self.app.focused
        focused.replace(text, *sorted(focused.selection))
        await self.pilot.pause()

    async def refresh(self):
        self.app.screen_stack[0].look()
        await self.pilot.pause()

    async def sees(self, *texts):
        for _ in range(600):
            if all(text in self.screen for text in texts):
                return
            await asyncio.sleep(0.05)
        pytest.fail(f"{texts} are not all on the screen:\n{self.screen}")


@pytest.fixture
def dashboard(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)

    @asynccontextmanager
    async def open_on(run, size=(80, 24), send=None):
        operator = Operator(run, send)
        async with operator.app.run_test(size=size, notifications=True) as operator.pilot:
            yield operator
        operator._follower.close()

    return open_on


@pytest.fixture
def simulated(tmp_path):
    staged = StagedRun(tmp_path / "simulated")
    staged.play(3)
    return staged


@pytest.fixture
def lab(tmp_path):
    staged = StagedRun(tmp_path / "lab", simulated=False)
    staged.play(3)
    return staged
