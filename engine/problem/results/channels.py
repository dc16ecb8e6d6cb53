"""Which blocks of a plate reader's export belong together, and which observable each is."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from engine.errors import InputError
from engine.problem.results.headings import Vocabulary
from engine.problem.results.task import Task, listed
from engine.record.options import Remedy, UnsettledError
from engine.tables.blocks.block import Block, rough_time
from engine.tables.cells import folded, split_heading

_WAVELENGTH = re.compile(r"(?:od|abs|a)?[ _]?(\d{3})(?: ?nm)?")
_UNNAMED = "#1"


def by_channel(blocks: Sequence[Block]) -> dict[str, list[Block]]:
    """Blocks of one label belong together while each well's times go on. If not, "600 #2" is another."""
    channels: dict[str, list[Block]] = defaultdict(list)
    latest: dict[tuple[str, str], float] = defaultdict(lambda: -math.inf)
    for block, first, last in chain.from_iterable(map(_runs, blocks)):
        label, count = block.label, 1
        while any(first <= latest[label, well] for well in block.wells):
            count += 1
            label = f"{block.label} #{count}".strip()
        channels[label].append(block)
        latest |= {(label, well): last for well in block.wells}
    return dict(channels)


def _runs(block: Block) -> Iterator[tuple[Block, float, float]]:
    """Its parts, with the first and last time of each. Where times start again, so does another channel."""
    times = {
        cycle: time
        for cycle, cell in enumerate(block.unwrapped_times())
        if block.is_read(cycle) and not math.isnan(time := rough_time(cell, block.time_unit))
    }
    starts = [0, *(cycle for before, cycle in pairwise(times) if times[cycle] < times[before])]
    for part, start in zip(block.cut(starts), starts, strict=True):
        own = [times[cycle] for cycle in range(start, start + len(part.times)) if cycle in times] or [0]
        yield part, own[0], own[-1]


def labels_to_read(task: Task, name: str, labels: list[str]) -> dict[str, str]:
    """The blocks to read, each with its observable: by the user's word, or by the block's label."""
    found: dict[str, str] = {}
    for observable in sorted(task.ordered, key=lambda each: each not in task.options.columns):
        said, free = task.options.columns.get(observable, ()), [each for each in labels if each not in found]
        own = [_meant(text, labels, name) for text in said] or _named(task, observable, free)
        twins = [other for label in own for other in labels if other.startswith(f"{label} #".strip())]
        if not said and len(own + twins) > 1:
            raise _which_block(name, observable, own + twins, f"several blocks may be {observable}")
        for label in own:
            if found.setdefault(label, observable) != observable:
                raise InputError(f"{name}: the block {label!r} cannot be two observables.")
    unused = [label for label in labels if label not in found]
    doubtful = [label for label in unused if label not in task.options.ignore]
    absent = [observable for observable in task.ordered if observable not in found.values()]
    if not found or (absent and doubtful and not task.any_observable):
        wanted = task.sole_observable or ("NAME" if task.any_observable else absent[0])
        called = "after an observable" if wanted == "NAME" else wanted
        raise _which_block(name, wanted, doubtful or unused, f"no block is called {called}")
    task.ignored += [f"the block {label or _UNNAMED!r}" for label in unused]
    task.notes += [
        f"{each} is the block {label!r}." for label, each in found.items() if label not in ("", each)
    ]
    return found


def _names(label: str) -> list[str]:
    """The block "Read 1:600" is also "Read 1" and "600", and "GFP (RFU)" is "GFP".

    One that repeats another's label, or that the reader's software worked out, has only its whole label.
    """
    if "#" in label or label.startswith("Blank "):
        return []
    return [label, split_heading(label, ())[0], *(part.strip() for part in label.split(":", 1))]


def _at_wavelength(text: str, labels: list[str]) -> list[str]:
    """OD600, A600 and 600 are one."""

    def wavelength(name: str) -> str | None:
        match = _WAVELENGTH.fullmatch(folded(name))
        return match[1] if match else None

    return [
        label for label in labels if wavelength(text) and wavelength(text) in map(wavelength, _names(label))
    ]


def _named(task: Task, observable: str, labels: list[str]) -> list[str]:
    vocabulary = Vocabulary(task)
    named = [label for label in labels if observable in map(vocabulary.observable, _names(label))]
    # A block with no label at all is like a column that is called "value".
    unlabelled = [""] if "" in labels and observable == task.sole_observable else []
    return named or _at_wavelength(observable, labels) or unlabelled


def _meant(text: str, labels: list[str], name: str) -> str:
    found = [label for label in labels if folded(label or _UNNAMED) == folded(text)]
    found = found or [label for label in labels if folded(text) in map(folded, _names(label))]
    found = found or _at_wavelength(text, labels)
    if len(found) != 1:
        cause = f"{'several blocks are' if found else 'no block is'} called '{text}'"
        shown = listed([repr(label or _UNNAMED) for label in found or labels])
        raise InputError(f"{name}: {cause}. Name one of: {shown}.")
    return found[0]


def _which_block(name: str, observable: str, labels: list[str], cause: str) -> InputError:
    choices = [
        Remedy("column", f"{observable}={label or _UNNAMED}", observable == "NAME") for label in labels
    ]
    remedy = choices[0] if len(choices) == 1 else Remedy("column", f"{observable}=BLOCK", is_pattern=True)
    shown = listed([repr(label or _UNNAMED) for label in labels])
    advice = (
        f"If {shown} is its block: {remedy}"
        if len(choices) == 1
        else f"Say which of {shown} it is with {remedy}"
    )
    return UnsettledError(f"{name}: {cause}. {advice}.", *dict.fromkeys([remedy, *choices]))
