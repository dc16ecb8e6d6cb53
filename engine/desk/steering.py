"""Pausing, resuming, stopping and settings."""

from typing import Any

from engine.desk.held import HeldRun
from engine.errors import InputError
from engine.link.protocol import Continue, HandOver, Pause, Refine, Reply, Resume, Set, Stop
from engine.record import events as ev
from engine.record.changes import check_settings


def pause(held: HeldRun, request: Pause) -> Reply:
    if held.state.ended or held.state.failure is not None:
        raise InputError(f"The run has {held.state.phase}, so there is nothing to pause.")
    if not held.state.paused:
        held.record(ev.Paused())
    return Reply("Paused.")


def resume(held: HeldRun, request: Resume) -> Reply:
    if held.state.phase == "finished":
        return Reply("The run has finished. More budget reopens it: see `eden budget`.")
    if held.state.phase in ("paused", "failed", "stopped"):
        held.record(ev.Resumed())
    return Reply("Resumed.")


def carry_on(held: HeldRun, request: Continue) -> Reply:
    if held.state.ended:
        return Reply(f"The run has {held.state.phase}.")
    reply = _change(held, request.settings)
    if held.state.phase in ("paused", "failed"):
        held.record(ev.Resumed())
    return reply


def stop(held: HeldRun, request: Stop) -> Reply:
    state = held.state
    if state.ended:
        return Reply(f"The run has already {state.phase}.")
    held.record(ev.StopAsked())
    waiting = [] if state.simulated else [order.experiment for order in state.pending]
    warnings = [f"Still on order: {', '.join(waiting)}. Results can be handed in later."] if waiting else []
    return Reply("Stopping with the data so far.", warnings)


def refine(held: HeldRun, request: Refine) -> Reply:
    state = held.state
    if state.fit_due:
        return Reply("A fit is due or under way already.")
    diagnostics = held.run.summary(state.fits[-1]).get("diagnostics")
    if diagnostics and diagnostics["converged"]:
        return Reply("The fit has converged, so there is nothing to work on.")
    held.record(ev.RefinementAsked())
    return Reply("The fit goes on from where it stopped, for up to twice as long.")


def change_settings(held: HeldRun, request: Set) -> Reply:
    changes = check_settings(request.changes)
    if held.state.ended:
        raise InputError(f"The run has {held.state.phase}, so its settings have no more effect.")
    if not held.state.simulated and changes.get("approve") is False:
        raise InputError("A real lab always asks for approval.")
    return _change(held, request.changes)


def _change(held: HeldRun, given: dict[str, Any]) -> Reply:
    settings = held.state.settings
    changes = {key: value for key, value in check_settings(given).items() if getattr(settings, key) != value}
    if "seed" in changes:
        raise InputError(f"The seed cannot change: this run's is {settings.seed}.")
    if not changes:
        return Reply("The settings are unchanged.")
    event = ev.SettingsChanged(changes)
    held.record(event)
    return Reply(f"{event.describe()}.")


def hand_over(held: HeldRun, request: HandOver) -> Reply:
    if held.state.simulated:
        held.record(ev.HandedOver())
    return Reply("Results come from outside.")
