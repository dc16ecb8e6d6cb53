"""The journal: one line for each event, numbered, checksummed and synced."""

import json
import os
import time
import zlib
from dataclasses import replace

from engine.errors import InputError
from engine.record.events import EVENTS, Event, Started
from engine.record.folder import Folder
from engine.record.migration import upgraded_record
from engine.record.state import RunState

JOURNAL = "journal.jsonl"
VERSION = 2


def encode(event: Event, number: int) -> bytes:
    """A JSON object whose first member is the CRC-32 of the rest of the line."""
    record = {"v": VERSION, "n": number, "event": type(event).__name__, **vars(event)}
    rest = json.dumps(record, separators=(",", ":")).encode()[1:]
    return _checksum(rest) + rest + b"\n"


def _checksum(rest: bytes) -> bytes:
    return b'{"crc":"%08x",' % zlib.crc32(rest)


_CHECKSUM_LENGTH = len(_checksum(b""))


def decode(line: bytes, number: int) -> Event:
    if line[:_CHECKSUM_LENGTH] != _checksum(line[_CHECKSUM_LENGTH:]):
        raise ValueError("its checksum is wrong")
    record = json.loads(line)
    del record["crc"]
    version, kind = record.pop("v"), record.pop("event")
    if version > VERSION:
        raise InputError("was written by a newer EDEN+. Upgrade to open it.")
    if record.pop("n") != number:
        raise ValueError("a record is missing or out of order")
    event = EVENTS[kind](**(upgraded_record(kind, record) if version == 1 else record))
    if isinstance(event, Started) != (number == 1):
        raise ValueError("a run starts once, with its first record")
    return event


class Journal:
    """Keeps `state` up with the file. Only the holder of the run's lock may append."""

    def __init__(self, folder: Folder) -> None:
        self.state = RunState()
        self._folder, self._path = folder, str(folder.path / JOURNAL)
        self._end = 0  # of the last whole record
        self.catch_up()

    def catch_up(self) -> None:
        # What follows the last newline is being written, or was torn by a crash and never acknowledged.
        *lines, tail = self._folder.read(JOURNAL, self._end).split(b"\n")
        if lines and not tail and lines[-1].startswith(b"\0"):
            lines.pop()  # a power cut can leave the end of a record on the disk without its start
        for line in lines:
            self._fold(line)
            self._end += len(line) + 1

    def _fold(self, line: bytes) -> None:
        number = len(self.state.events) + 1
        place = f"{self._path}, line {number}"
        try:
            self.state.apply(decode(line, number))
        except InputError as error:
            raise InputError(f"{place} {error}") from None
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{place} is damaged ({error}). Nothing was changed. Restore the journal from a backup."
            ) from None

    def append(self, event: Event) -> None:
        """When this returns the event is on the disk. When it raises, the journal is as it was."""
        line = encode(replace(event, at=round(time.time(), 3)), len(self.state.events) + 1)
        descriptor = self._folder.open(JOURNAL, os.O_WRONLY)
        try:
            os.ftruncate(descriptor, self._end)
            written = 0
            while written < len(line):
                written += os.pwrite(descriptor, line[written:], self._end + written)
            os.fsync(descriptor)
        except OSError as error:
            os.ftruncate(descriptor, self._end)
            error.filename = self._path
            raise
        finally:
            os.close(descriptor)
        self.catch_up()  # the live state is read back, so it cannot differ from a replay
