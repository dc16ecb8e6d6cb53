"""The operator's word on whether a reading is a slip."""

from engine.desk.held import HeldRun
from engine.errors import InputError
from engine.link.protocol import Reply, Rule
from engine.problem.real_noise import pinned
from engine.record import events as ev
from engine.record.reports import Ruling


def rule(held: HeldRun, request: Rule) -> Reply:
    if request.verdict not in ("keep", "drop", "auto"):
        raise InputError(f"The verdict is 'keep', 'drop' or 'auto', not {request.verdict!r}.")
    try:
        time = float(request.time)
    except ValueError:
        raise InputError(f"The time must be a number, not {request.time!r}.") from None
    wanted = Ruling(
        data_set=request.data_set,
        perturbation=request.perturbation,
        observable=request.observable,
        time=time,
        value=request.value,
        slip=request.verdict == "drop",
    )
    reading = pinned(wanted, held.evidence.data(held.state))
    assert reading["perturbation"] is not None and reading["value"] is not None
    event = ev.Ruled(
        data_set=request.data_set,
        perturbation=reading["perturbation"],
        observable=request.observable,
        time=None if reading["time"] == float("inf") else reading["time"],
        value=reading["value"],
        verdict=request.verdict,
    )
    held.record(event)
    return Reply(f"{event.describe()}.")
