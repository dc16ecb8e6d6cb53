"""Textual's terminal driver, made to survive SSH: a dropped link, stray bytes, and no Unicode."""

import codecs
import os
import re
import select
import signal
import unicodedata

from rich.cells import cell_len
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LOOKALIKES = {
    glyph: stand_in
    for stand_in, glyphs in {
        "-": "─╌▔▁–",
        "=": "━═",
        "|": "│┃▏▎▕▊‖",
        "+": "╭╮╰╯┌┐└┘├┤┬┴┼┏┓┗┛▸",
        "#": "█■▂▃▄▅▆▇▀▌▐",
        ":": "▒",
        ".": "░·",
        "~": "…≈",
        "o": "●○",
        "*": "◆",
        "x": "×",
        ">": "→›▶",
        "<": "←",
        "^": "↑▲",
        "v": "↓▼▾",
    }.items()
    for glyph in glyphs
}


def to_ascii(text: str) -> str:
    """As wide on the screen as `text`, so that nothing shifts."""
    return _NOT_ASCII.sub(_stand_in, text)


def _stand_in(match: re.Match[str]) -> str:
    glyph = match[0]
    unaccented = unicodedata.normalize("NFKD", glyph).encode("ascii", "ignore").decode()
    width = cell_len(glyph)
    return (_LOOKALIKES.get(glyph) or unaccented or "?")[:width].ljust(width)


class Terminal(LinuxDriver):
    def _get_terminal_size(self) -> tuple[int, int]:
        """Not from COLUMNS and LINES, which would pin it to the size that it once had."""
        columns, lines = os.get_terminal_size(self.fileno)
        return columns or 80, lines or 24

    def run_input_thread(self) -> None:
        """Textual's own loop spins at the end of input, and dies on legacy mouse reports (not UTF-8)."""
        parser = XTermParser()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while not self.exit_event.is_set():
            readable, _, _ = select.select([self.fileno], [], [], 0.1)
            typed = decode(self._read()) if readable else ""
            for message in (*(parser.feed(typed) if typed else ()), *parser.tick()):
                self.process_message(message)

    def _read(self) -> bytes:
        try:
            if typed := os.read(self.fileno, 4096):
                return typed
        except OSError:
            pass
        # The terminal is gone. There is nothing to restore, and an orderly exit would block writing to it.
        os._exit(128 + signal.SIGHUP)


class AsciiTerminal(Terminal):
    def write(self, data: str) -> None:
        super().write(to_ascii(data))
