"""Actions that steer the engine and decide its proposals."""

from collections.abc import Mapping

from edentui.dashboard.conversation import Conversation, Values
from edentui.dashboard.dialogs import Field, FormDialog
from edentui.dashboard.look import announce
from edentui.dashboard.picker import PickerItem
from edentui.dashboard.review import Review
from edentui.dashboard.view import TROUBLES
from edentui.terminal.text import price
from engine.decimals import format_number
from engine.link import protocol as ask
from engine.record.ids import base_id, parse_settings, spell_value
from engine.record.state import Proposal

_SETTINGS = {
    "horizon": "How many experiments the search looks ahead.",
    "walks": "How many walks each search makes. With auto, the model's cost decides.",
    "step_budget": "The most that one planned sequence may cost. With auto, all that is left.",
    "batch": "How many experiments may be in the lab at once.",
}


async def pause(talk: Conversation) -> None:
    await talk.tell(ask.Pause(), meanwhile="Pausing…")


async def resume(talk: Conversation) -> None:
    await talk.tell(ask.Resume(), meanwhile="Resuming…")


async def refine(talk: Conversation) -> None:
    await talk.tell(ask.Refine())


async def stop(talk: Conversation) -> None:
    text = "The run ends with a result from the data so far.\nTo leave it running, cancel and press q."
    if await talk.confirm("Stop the run?", text, "stop"):
        await talk.tell(ask.Stop())


async def toggle_approval(talk: Conversation) -> None:
    state = talk.look().state
    wanted = not state.settings.approve
    if not wanted and state.proposals:
        waiting = "\n".join(f"{p.experiment} is then bought for {price(p.price)}." for p in state.proposals)
        if not await talk.confirm("Switch approval off?", waiting, "switch off"):
            return
    await talk.tell(ask.Set({"approve": wanted}))


async def change(talk: Conversation, setting: str) -> None:
    name, now = setting.replace("_", " "), getattr(talk.look().state.settings, setting)
    intro = f"{_SETTINGS[setting]}\nA change also applies to the search in progress."
    fields = [Field(name, "auto" if now is None else format_number(now))]
    await talk.form(f"Change the {name}", intro, fields, "set", lambda typed: ask.Set({setting: typed[name]}))


async def review(talk: Conversation) -> None:
    """Goes through the waiting proposals until none is left or the operator leaves."""
    place = 0
    while waiting := (view := talk.look()).state.proposals:
        proposal = waiting[place % len(waiting)]
        match await talk.app.push_screen_wait(Review(view, proposal)):
            case ("approve", experiment):
                await _order(talk, proposal, experiment)
            case ("settings", experiment):
                option = view.run.option(proposal, experiment)
                settings = option.get("settings", {}) if option else proposal.settings
                await _order_with(
                    talk, proposal, experiment, {n: spell_value(v) for n, v in settings.items()}
                )
            case ("other", _):
                await _order_another(talk, proposal)
            case ("reject", _):
                await _reject(talk, proposal)
            case ("next", _):
                place += 1
            case _:
                return


async def _order(talk: Conversation, proposal: Proposal, experiment: str) -> bool:
    request = ask.Approve(proposal.id, None if experiment == proposal.experiment else experiment)
    try:
        return await talk.tell_after_preview(request, f"Order {experiment}?", "spend it")
    except TROUBLES as error:
        announce(talk.app, str(error), "error")
        return False


async def _order_with(
    talk: Conversation, proposal: Proposal, experiment: str, typed: Mapping[str, str]
) -> bool:
    """The form stays open until something is ordered, so that one value after another can be tried."""

    async def submit(values: Values) -> bool:
        settings = parse_settings(f"{name}={text}" for name, text in values.items())
        request = ask.Approve(proposal.id, experiment, settings=settings)
        return await talk.tell_after_preview(request, "Order it with these settings?", "spend it")

    if not typed:
        announce(talk.app, f"{experiment} has no settings to change.")
        return False
    fields = [Field(name, text, is_symbol=True) for name, text in typed.items()]
    intro = f"{base_id(experiment)}\nYou see the new gain and price before anything is ordered."
    return bool(await talk.app.push_screen_wait(FormDialog("Settings", intro, fields, "preview", submit)))


async def _order_another(talk: Conversation, proposal: Proposal) -> None:
    """After a refusal the search is filled in, as all that is missing may be the sampling times."""
    query = ""
    while choice := await talk.pick_from_menu(
        f"Order in place of {proposal.id}", query=query, with_gains=True
    ):
        items = (item for item in talk.look().run.menu(talk.look().state) if item["id"] == choice.value)
        if names := next((item.get("settings", []) for item in items), []):
            if await _order_with(talk, proposal, choice.value, dict.fromkeys(names, "")):
                return
        elif await _order(talk, proposal, choice.value):
            return
        query = choice.value


async def _reject(talk: Conversation, proposal: Proposal) -> None:
    await talk.form(
        f"Reject {proposal.id}",
        f"{proposal.experiment} is not offered again unless you restore it.",
        [Field("reason", hint="optional")],
        "reject",
        lambda typed: ask.Reject(proposal.id, typed["reason"]),
    )


async def restore(talk: Conversation) -> None:
    excluded = [PickerItem(name, name, reason) for name, reason in talk.look().state.excluded.items()]
    if choice := await talk.pick("Offer again", excluded):
        await talk.tell(ask.Restore(choice.value))
