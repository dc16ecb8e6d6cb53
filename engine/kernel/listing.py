"""The LLVM text of the library that is being written."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeVar

Result = TypeVar("Result")


@dataclass
class Listing:
    functions: list[str] = field(default_factory=list)
    finished: list[str] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)
    allocations: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    names: int = 0
    is_hurried: bool = False  # compiled in half the time, to code that is a little slower

    def new_name(self) -> str:
        self.names += 1
        return f"v{self.names}"


listing: ContextVar[Listing] = ContextVar("listing")


def write(line: str) -> None:
    listing.get().body.append(line)


def define(instruction: str) -> str:
    """Writes an instruction, and names its result."""
    current = listing.get()
    name = "%" + current.new_name()
    current.body.append(f"{name} = {instruction}")
    return name


def interleaved(writers: Iterable[Callable[[], Result]]) -> list[Result]:
    """Shuffles independent straight-line code together, so that the processor can overlap long chains."""
    body, results, strands = listing.get().body, [], []
    start = len(body)
    for writer in writers:
        results.append(writer())
        strands.append(body[start:])
        del body[start:]
    body += [line for lines in zip_longest(*strands) for line in lines if line]
    return results
