from pathlib import Path

import numpy as np

from engine.link.protocol import Reply
from engine.record.curves import Curve
from engine.record.look import save_look
from engine.record.options import Remedy, UnsettledError


def engine(request):
    """It has two doubts, one after the other."""
    if not request.options["columns"]:
        raise UnsettledError("There is no P.", Remedy("column", "P=HEADING", is_pattern=True))
    if not request.options["time_unit"]:
        raise UnsettledError("The times name no unit.", Remedy("time-unit", "min"), Remedy("time-unit", "s"))
    if request.preview:
        bands, readings = np.array([[0, 1], [0, 2], [0, 3.0]]), np.array([[0.5], [1], [0]])
        curve = Curve(
            "x", "measured", "wild_type", "P", np.arange(2.0), bands, bands[:0], readings, "µM", "h"
        )
        save_look(Path(request.look), [curve], [])
    return Reply("1 reading.")


async def test_doubts_are_settled_on_the_spot_and_the_preview_is_drawn(dashboard, lab):
    lab.order()
    async with dashboard(lab.run, (80, 30), engine) as user:
        await user.press("i")
        await user.sees("Hand in the result of")
        await user.press("enter")
        await user.sees("Plate map")
        await user.type("/data/result.csv")
        await user.press("enter")
        await user.sees("There is no P.", "1 P is in HEADING")
        await user.press("1")
        await user.sees("Heading ›")
        await user.type("OD 600")
        await user.press("enter")
        await user.sees("2 the times are in s")
        await user.press("2")
        await user.sees("1 reading.", "P (µM), wild_type", "time (h)", "5-95%")
        assert all(request.preview for request in user.sent)
        await user.press("y")
        while user.sent[-1].preview:
            await user.pilot.pause(0.02)
        options = user.sent[-1].options
        assert (options["columns"], options["time_unit"]) == ({"P": ["OD 600"]}, "s")
