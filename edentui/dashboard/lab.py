"""Actions of life in the lab: results, failures, second thoughts, and money."""

from edentui.dashboard.conversation import Conversation, Values
from edentui.dashboard.dialogs import Field, FormDialog
from edentui.dashboard.handing_in import hand_in_file, typed_path
from edentui.dashboard.picker import PickerItem
from engine.decimals import format_number
from engine.errors import InputError
from engine.link import protocol as ask
from engine.record.changes import check_amount
from engine.record.ids import parse_settings, spell_settings
from engine.record.options import Options

_REASON, _OFFER_AGAIN = Field("reason", hint="optional"), Field("offer again", "yes")


async def hand_in(talk: Conversation) -> None:
    orders = _orders(talk)
    together = [PickerItem(ask.ALL_ORDERS, "all orders on one plate")] if len(orders) > 1 else []
    if choice := await talk.pick_from_menu("Hand in the result of", [*orders, *together]):
        await _submit(talk, "Hand in a result", choice, correct=False)


async def correct(talk: Conversation) -> None:
    if choice := await talk.pick("Correct the result of", _results(talk)):
        await _submit(talk, "Correct a result", choice, correct=True)


async def _submit(talk: Conversation, title: str, choice: PickerItem, correct: bool) -> None:
    async def submit(typed: Values) -> bool:
        plate = typed_path(typed["plate map"]) if typed["plate map"] else None
        if choice.value == ask.ALL_ORDERS and plate is None:
            raise InputError("Give the plate map, which says which wells are whose.")
        request = ask.Submit(
            choice.value,
            typed_path(typed["file"]),
            correct=correct,
            options=vars(Options(plate=plate)),
            cost=_amount(typed, "actual cost") if typed["actual cost"] else None,
            note=typed["note"],
            settings=parse_settings(filter(None, [typed["as done"]])),
        )
        return await hand_in_file(talk, request)

    fields = [
        Field("file", hint="CSV, TSV or xlsx; the right arrow completes", is_file=True),
        Field("actual cost", hint="if it differs"),
        Field("note", hint="optional"),
        Field("plate map", hint="for a plate reader's export", is_file=True),
        Field("as done", hint="settings that were not as ordered, as in dose=40"),
    ]
    intro = f"{choice.name}\nYou see what was read before anything is recorded."
    await talk.app.push_screen_wait(FormDialog(title, intro, fields, "preview", submit))


async def fail(talk: Conversation) -> None:
    if order := await talk.pick("Which order failed?", _orders(talk)):

        def request(typed: Values) -> ask.Fail:
            return ask.Fail(
                order.value, _amount(typed, "charge"), _yes(typed, "offer again"), typed["reason"]
            )

        intro = f"{order.name}\nA charge of 0 is a refund."
        fields = [Field("charge", format_number(order.price or 0)), _OFFER_AGAIN, _REASON]
        await talk.form("Record a failed experiment", intro, fields, "record", request)


async def retract(talk: Conversation) -> None:
    if result := await talk.pick("Retract the result of", _results(talk)):

        def request(typed: Values) -> ask.Retract:
            return ask.Retract(
                result.value, _yes(typed, "refund"), _yes(typed, "offer again"), typed["reason"]
            )

        intro = f"{result.name}\nIt leaves the fit, and stays in the journal."
        await talk.form(
            "Retract a result", intro, [_REASON, Field("refund", "no"), _OFFER_AGAIN], "retract", request
        )


async def rule(talk: Conversation) -> None:
    """The form begins with the latest slip, if there is one."""
    summary = talk.look().summary
    slips = summary.get("outliers", []) if summary else []
    slip = {key.replace("_", " "): str(value) for key, value in slips[-1].items()} if slips else {}
    fields = [Field(name, slip.get(name, "")) for name in ("data set", "observable", "time")]
    fields += [Field(name, slip.get(name, ""), "any") for name in ("value", "perturbation")]

    def request(typed: Values) -> ask.Rule:
        try:
            value = float(typed["value"]) if typed["value"] else None
        except ValueError:
            raise InputError(f"The value must be a number, not {typed['value']!r}.") from None
        named = typed["data set"], typed["observable"], typed["time"]
        return ask.Rule(*named, typed["verdict"], value, typed["perturbation"] or None)

    intro = "keep fits the reading, drop keeps it from the fit, and auto lets the fit decide."
    verdict = Field("verdict", "keep" if slips else "drop")
    await talk.form("Rule on a reading", intro, [*fields, verdict], "rule", request)


async def budget(talk: Conversation) -> None:
    await talk.form(
        "Change the budget",
        "The whole budget, with what is already spent.",
        [Field("budget", format_number(talk.look().state.budget))],
        "set",
        lambda typed: ask.Budget(_amount(typed, "budget")),
    )


async def reprice(talk: Conversation) -> None:
    if item := await talk.pick_from_menu("Change the price of"):
        await talk.form(
            "Change a price",
            f"{item.name}\nAny set-up price comes on top.",
            [Field("price", "" if item.price is None else format_number(item.price))],
            "set",
            lambda typed: ask.Price(item.value, _amount(typed, "price")),
        )


def _orders(talk: Conversation) -> list[PickerItem]:
    return [
        PickerItem(
            order.proposal.id,
            order.experiment,
            spell_settings(order.settings),
            order.cost,
            f"{order.proposal.id} in lab",
        )
        for order in talk.look().state.pending
        if order.proposal
    ]


def _results(talk: Conversation) -> list[PickerItem]:
    return [
        PickerItem(done.name, done.name, done.note, done.cost) for done in talk.look().state.results[::-1]
    ]


def _yes(typed: Values, name: str) -> bool:
    if typed[name].lower() not in ("y", "yes", "n", "no"):
        raise InputError(f"{name.capitalize()}: type yes or no.")
    return typed[name].lower().startswith("y")


def _amount(typed: Values, name: str) -> float:
    return check_amount(name, typed[name])
