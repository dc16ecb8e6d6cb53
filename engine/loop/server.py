"""The engine's socket. It has a thread of its own, and the loop never waits for a client."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.desk.handlers import handle
from engine.desk.held import HeldRun
from engine.errors import InputError
from engine.limits import MESSAGE_BYTES
from engine.link.address import new_address
from engine.link.protocol import RETRY, ClientRequest, EngineError, Ping, Reply, answer, encode, read_hello
from engine.record.lock import LostError
from engine.record.reports import Progress

_CLIENTS = 64  # past this the oldest is dropped, so that clients cannot use up our file descriptors
_HELLO_SECONDS = 10.0
_PROGRESS_SECONDS = 0.2
_UPKEEP_SECONDS = 2.0


def respond(held: HeldRun, request: ClientRequest) -> bytes:
    """No request, however bad, ends the engine."""
    with held.guard:
        try:
            if held.leaving:
                return RETRY
            return answer(Reply("") if isinstance(request, Ping) else handle(held, request))
        except LostError:
            return RETRY  # the next engine takes the run as it now is
        except InputError as error:
            return answer(error)
        except OSError as error:
            return answer(EngineError(f"Nothing was recorded: {error}"))
        except Exception as error:
            logging.getLogger(__name__).exception("A request failed")
            return answer(EngineError(f"{type(error).__name__}: {error}"))


class Server:
    def __init__(self, held: HeldRun) -> None:
        self._held = held
        self._progress: Progress | None = None
        self._silent: dict[asyncio.StreamWriter, None] = {}  # oldest first, as are the followers
        self._followers: dict[asyncio.StreamWriter, Progress | None] = {}  # with what each was last sent
        self._desk = ThreadPoolExecutor(1, "desk")
        self._closing = asyncio.Event()
        self._address, self._listener = self._bind()

    @property
    def is_watched(self) -> bool:
        return bool(self._followers)

    def report(self, progress: Progress | None) -> None:
        self._progress = progress

    @contextmanager
    def running(self) -> Iterator["Server"]:
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_until_complete, args=[self._serve()], daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._held.leaving = True
            loop.call_soon_threadsafe(self._closing.set)
            thread.join()
            self._desk.shutdown()
            loop.close()

    def _bind(self) -> tuple[Path, socket.socket]:
        address = new_address(self._held.run.folder)
        address.unlink(missing_ok=True)  # we hold the lock, so it is a dead engine's
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(str(address))
            address.chmod(0o600)
            listener.listen()
            self._held.lock.sign(str(address))
        except OSError:
            listener.close()
            raise
        return address, listener

    async def _serve(self) -> None:
        server = await self._listen()
        while not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _UPKEEP_SECONDS)
            with suppress(OSError, InputError):  # it is tried again
                self._held.lock.touch()
                if not self._address.exists():  # a cleaner of the temporary directory took it
                    self._address, self._listener = self._bind()
                    server.close()
                    server = await self._listen()
        server.close()
        self._address.unlink(missing_ok=True)
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for writer in [*self._silent, *self._followers]:
                self._dismiss(writer)
            await asyncio.wait(others, timeout=0.05)

    async def _listen(self) -> asyncio.Server:
        return await asyncio.start_unix_server(self._client, sock=self._listener, limit=MESSAGE_BYTES)

    async def _client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = await self._hello(reader, writer)
            if request is None:
                await self._follow(reader, writer)
            else:
                loop = asyncio.get_running_loop()
                writer.write(await loop.run_in_executor(self._desk, respond, self._held, request))
                writer.transport.set_write_buffer_limits(0)
                await asyncio.wait_for(writer.drain(), 1.0)
        except InputError as error:
            writer.write(answer(error))
        except OSError:
            pass
        finally:
            writer.transport.abort()

    async def _hello(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> ClientRequest | None:
        self._admit(self._silent, writer)
        try:
            line = await asyncio.wait_for(reader.readline(), _HELLO_SECONDS)
        except ValueError:
            raise InputError(f"The message is over the limit of {MESSAGE_BYTES:,} bytes.") from None
        finally:
            self._silent.pop(writer, None)
        if writer.is_closing():  # it has been told to try again
            raise ConnectionAbortedError
        return read_hello(line)

    async def _follow(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._admit(self._followers, writer)
        farewell = asyncio.ensure_future(reader.read(1))  # a follower has nothing more to say
        try:
            while not farewell.done() and writer in self._followers:
                progress = self._progress
                if progress is not self._followers[writer] and not writer.transport.get_write_buffer_size():
                    self._followers[writer] = progress
                    writer.write(encode({"progress": progress}))
                await asyncio.wait([farewell], timeout=_PROGRESS_SECONDS)
        finally:
            self._followers.pop(writer, None)
            farewell.cancel()
            await asyncio.gather(farewell, return_exceptions=True)

    def _admit(self, group: dict, writer: asyncio.StreamWriter) -> None:
        group[writer] = None
        if len(group) > _CLIENTS:
            self._dismiss(next(iter(group)))

    def _dismiss(self, writer: asyncio.StreamWriter) -> None:
        if writer in self._silent and not writer.is_closing():
            writer.write(RETRY)
        self._silent.pop(writer, None)
        self._followers.pop(writer, None)
        writer.transport.abort()
