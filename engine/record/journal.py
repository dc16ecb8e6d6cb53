"""The journal: one line for each event, numbered, checksummed and synced."""

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from engine.errors import InputError
from engine.record.events import EVENTS, RunEvent, Started
from engine.record.fold import apply
from engine.record.folder import Folder
from engine.record.lock import LostError, wait_for_lock
from engine.record.migration import upgraded_record
from engine.record.state import RunState

JOURNAL = "journal.jsonl"
VERSION = 2
_PATIENCE_SECONDS = 10.0  # with another append, which lasts as long as one sync


def encode(event: RunEvent, number: int) -> bytes:
    """A JSON object whose first member is the CRC-32 of the rest of the line."""
    record = {"v": VERSION, "n": number, "event": type(event).__name__, **vars(event)}
    rest = json.dumps(record, separators=(",", ":")).encode()[1:]
    return _checksum(rest) + rest + b"\n"


def _checksum(rest: bytes) -> bytes:
    return b'{"crc":"%08x",' % zlib.crc32(rest)


_CHECKSUM_LENGTH = len(_checksum(b""))


def decode(line: bytes, number: int) -> RunEvent:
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


def _take_back(descriptor: int, written: bytes) -> None:
    """Cuts the file only if it ends with these bytes of ours."""
    start = os.fstat(descriptor).st_size - len(written)
    if written and start >= 0 and os.pread(descriptor, len(written) + 1, start) == written:
        os.ftruncate(descriptor, start)


class Journal:
    """Keeps `state` up with the file. Only the holder of the run's lock may append.

    The lock can be deleted and a backup unpacked over the run, so an append does not rely on being alone.
    """

    def __init__(self, folder: Folder) -> None:
        self.state = RunState()
        self._folder, self._path = folder, str(folder.path / JOURNAL)
        self._end = 0  # of the last whole record
        self._last = b""  # that record. With its number, time and checksum it tells this history from others.
        self._torn = b""  # what follows it: being written, or torn by a crash and never acknowledged
        self.catch_up()

    def catch_up(self) -> None:
        """Reads what is new. If the file was replaced by another history, `state` becomes a new object."""
        try:
            content = self._folder.read(JOURNAL, self._end - len(self._last))
        except FileNotFoundError:
            raise InputError(f"{self._path} is missing.") from None
        if content.startswith(self._last):
            self._take(content.removeprefix(self._last))
        else:
            vars(self).update(vars(Journal(self._folder)))
        if not self.state.events:
            raise InputError(f"{self._folder.path} has not started. Repeat the `eden run` that made it.")

    def _take(self, content: bytes) -> None:
        *lines, tail = content.split(b"\n")
        if lines and not tail and lines[-1].startswith(b"\0"):
            tail = lines.pop() + b"\n"  # a power cut can leave the end of a record without its start
        for line in lines:
            self._fold(line)
            self._last = line + b"\n"
            self._end += len(self._last)
        self._torn = tail

    def _fold(self, line: bytes) -> None:
        number = len(self.state.events) + 1
        place = f"{self._path}, line {number}"
        try:
            apply(self.state, decode(line, number))
        except InputError as error:
            raise InputError(f"{place} {error}") from None
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{place} is damaged ({error}). Nothing was changed. Restore the run from a backup."
            ) from None

    def require_unchanged(self) -> None:
        """Raises LostError unless the file ends with the very bytes that were last read."""
        with self._opened(os.O_RDONLY) as descriptor:
            self._require_ending(descriptor, self._torn)

    def append(self, event: RunEvent) -> None:
        """When this returns the event is on the disk. When it raises, the journal is as it was."""
        line = encode(replace(event, at=round(time.time(), 3)), len(self.state.events) + 1)
        # O_APPEND can overwrite nothing and leave no hole, whatever has become of the file.
        with self._opened(os.O_RDWR | os.O_APPEND) as descriptor:
            if not wait_for_lock(descriptor, _PATIENCE_SECONDS):
                raise self._lost("another process is writing to it")
            self._require_ending(descriptor, self._torn)
            self._write(descriptor, line)
        self._take(line)  # the live state is decoded too, so it cannot differ from a replay

    def _write(self, descriptor: int, line: bytes) -> None:
        if self._torn:
            os.ftruncate(descriptor, self._end)
            self._torn = b""
        written = 0
        try:
            while written < len(line):
                written += os.write(descriptor, line[written:])
            os.fsync(descriptor)
            # A backup is unpacked with no regard for locks, and may have come in between.
            self._require_ending(descriptor, line)
        except OSError as error:
            _take_back(descriptor, line[:written])
            if not isinstance(error, LostError):
                error.filename = self._path
            raise

    def _require_ending(self, descriptor: int, after_last: bytes) -> None:
        expected = self._last + after_last
        found = os.pread(descriptor, len(expected) + 1, self._end - len(self._last))
        if not found.startswith(self._last) or not self._folder.still_names(JOURNAL, descriptor):
            raise self._lost("it was replaced, as by a backup")
        if found != expected:
            raise self._lost("another process has written to it")

    @contextmanager
    def _opened(self, flags: int) -> Iterator[int]:
        try:
            descriptor = self._folder.open(JOURNAL, flags)
        except FileNotFoundError:
            raise self._lost("it was deleted") from None
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _lost(self, cause: str) -> LostError:
        return LostError(f"The engine lost its journal, {self._path}: {cause}.")
