"""What clients and the engine say to each other: JSON objects, one to a line.

A client opens with a hello that holds either a request, which gets one reply, or `follow`, which gets the
newest progress for as long as it stays.
"""

import json
from dataclasses import dataclass, field, fields
from typing import Any, get_args, get_origin

from engine.errors import InputError
from engine.limits import MESSAGE_BYTES
from engine.record.options import Remedy, UnsettledError

VERSION = 2
ALL_ORDERS = "all"  # in place of an experiment, for a plate that answers several
RETRY = b'{"retry":true}\n'  # from an engine that is leaving, or lost the race for the lock: nothing was done


class EngineError(OSError):
    """The engine could not be reached, or could not do what it was asked."""


@dataclass(frozen=True)
class ClientRequest:
    pass


@dataclass(frozen=True)
class Ping(ClientRequest):
    """Answered once the engine is free to take a request."""


@dataclass(frozen=True)
class Refine(ClientRequest):
    """Work on at a fit that has not converged."""


@dataclass(frozen=True)
class Pause(ClientRequest):
    pass


@dataclass(frozen=True)
class Resume(ClientRequest):
    pass


@dataclass(frozen=True)
class Continue(ClientRequest):
    """The command that started the run, given again. Unlike `Resume`, it leaves a stopped run stopped."""

    settings: dict[str, Any]


@dataclass(frozen=True)
class Stop(ClientRequest):
    pass


@dataclass(frozen=True)
class Set(ClientRequest):
    changes: dict[str, Any]  # values, or their text as typed


@dataclass(frozen=True)
class Approve(ClientRequest):
    proposal: str
    experiment: str | None = None  # to be ordered in its place
    preview: bool = False  # only say what would be ordered and charged
    settings: dict[str, Any] = field(default_factory=dict)  # those to change
    despite_risk: bool = False  # the second confirmation, for what breaks a constraint


@dataclass(frozen=True)
class Reject(ClientRequest):
    proposal: str
    reason: str = ""


@dataclass(frozen=True)
class Restore(ClientRequest):
    experiment: str


@dataclass(frozen=True)
class Submit(ClientRequest):
    experiment: str  # or a proposal's id, or with `correct` a result's name
    file: str  # an absolute path
    correct: bool = False
    options: dict[str, Any] = field(default_factory=dict)  # the fields of `Options`, with absolute paths
    cost: float | None = None
    note: str = ""
    preview: bool = False  # only say what would be read and charged
    proposal: str | None = None  # the order that it answers, where the experiment alone leaves doubt
    settings: dict[str, Any] = field(default_factory=dict)  # what the lab did, where that is not as ordered
    new: bool = False  # though the run holds readings like these
    look: str | None = None  # with `preview`: the absolute path at which to save a `Look`


@dataclass(frozen=True)
class Fail(ClientRequest):
    order: str  # its proposal's id, or its experiment
    cost: float | None = None  # None: its price
    offer_again: bool = True
    reason: str = ""


@dataclass(frozen=True)
class Retract(ClientRequest):
    result: str
    refund: bool = False
    offer_again: bool = True
    reason: str = ""


@dataclass(frozen=True)
class Rule(ClientRequest):
    """On whether a reading is a slip."""

    data_set: str
    observable: str
    time: str  # as text, because JSON has no infinity for a steady state
    verdict: str  # "keep", "drop" or "auto"
    value: float | None = None
    perturbation: str | None = None


@dataclass(frozen=True)
class Budget(ClientRequest):
    amount: float
    add: bool = False


@dataclass(frozen=True)
class Price(ClientRequest):
    experiment: str
    price: float


@dataclass(frozen=True)
class Amend(ClientRequest):
    file: str  # an absolute path


@dataclass(frozen=True)
class HandOver(ClientRequest):
    """Results are to come from outside, not from the simulated lab."""


@dataclass(frozen=True)
class Reply:
    message: str
    warnings: list[str] = field(default_factory=list)
    needs_confirming: bool = False  # of a preview: the order would take `despite_risk`


_REQUESTS = {kind.__name__: kind for kind in ClientRequest.__subclasses__()}


def encode(message: dict[str, Any]) -> bytes:
    line = json.dumps(message, separators=(",", ":")).encode() + b"\n"
    if len(line) > MESSAGE_BYTES:
        raise InputError(f"The message is over the limit of {MESSAGE_BYTES:,} bytes.")
    return line


def hello(request: ClientRequest | None) -> bytes:
    """With no request, it asks to follow."""
    if request is None:
        return encode({"eden": VERSION, "follow": True})
    return encode({"eden": VERSION, "request": type(request).__name__, "fields": vars(request)})


def read_hello(line: bytes) -> ClientRequest | None:
    try:
        message = json.loads(line)
        version = message["eden"]
        if version == VERSION:
            return None if message.get("follow") else _typed(_REQUESTS[message["request"]], message["fields"])
    except (ValueError, TypeError, LookupError, RecursionError):
        raise InputError("The engine did not understand the request.") from None
    raise InputError(
        f"The engine speaks protocol {VERSION}, and this client another. End its process, then resume."
    )


def _typed(kind: type[ClientRequest], values: Any) -> ClientRequest:
    request = kind(**values)
    for spec in fields(request):
        allowed = (dict,) if get_origin(spec.type) is dict else get_args(spec.type) or (spec.type,)
        found = type(getattr(request, spec.name))
        if found not in allowed and not (found is int and float in allowed):
            raise TypeError(spec.name)
    return request


def answer(outcome: Reply | Exception) -> bytes:
    if isinstance(outcome, Reply):
        return encode({"reply": vars(outcome)})
    if isinstance(outcome, UnsettledError):
        return encode({"refused": str(outcome)[:10_000], "remedies": outcome.remedies[:100]})
    return encode({"refused" if isinstance(outcome, InputError) else "error": str(outcome)[:10_000]})


def read_answer(line: bytes) -> Reply:
    if not line.endswith(b"\n"):
        raise EngineError("The engine went away before it answered. `eden status` shows what it recorded.")
    message = json.loads(line)
    if "remedies" in message:
        raise UnsettledError(message["refused"], *(Remedy(*each) for each in message["remedies"]))
    if "refused" in message:
        raise InputError(message["refused"])
    if "error" in message:
        raise EngineError(message["error"])
    return Reply(**message["reply"])
