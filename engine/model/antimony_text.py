"""Antimony files, with those that they import, become SBML text."""

import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from engine import limits
from engine.errors import InputError
from engine.files import locate, placed, read_text
from engine.model import antimony_process
from engine.model.formula import check_size
from engine.model.sbml_document import read_document
from engine.model.translations import stored_translation

_REMARK_OR_IMPORT = re.compile(
    r'\bimport\s*"(?P<file>[^"\n]*)"|"[^"\n]*"|```.*?(?:```|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*', re.DOTALL
)
_ATTEMPTS = 5  # a kill from outside says nothing about the model
_LEAST_SECONDS, _MOST_SECONDS, _BYTES_A_SECOND = 4, 120, 4000


def antimony_to_sbml(path: Path) -> tuple[str, tuple[Path, ...]]:
    """The SBML, and the files that were imported.

    libAntimony is shown checked copies in a folder of their own, so it finds nothing but what is listed.
    """
    copies = _Copies(path)
    seconds = min(_LEAST_SECONDS + sum(map(len, copies.texts.values())) // _BYTES_A_SECOND, _MOST_SECONDS)
    with tempfile.TemporaryDirectory(prefix="eden-model-") as folder:
        for file, text in copies.texts.items():
            Path(folder, copies.names[file]).write_text(text + "\n", "utf-8")
        command = [
            sys.executable,
            "-P",
            antimony_process.__file__,
            copies.names[path],
            "flat.xml",
            str(seconds),
        ]
        for _ in range(_ATTEMPTS):
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
            if done.returncode != -signal.SIGKILL:
                break
        else:
            raise OSError(f"Antimony was killed {_ATTEMPTS} times, most likely for want of memory.")
        message = done.stderr.decode(errors="replace")
        if done.returncode == antimony_process.NOT_INSTALLED:
            return stored_translation(path)
        if done.returncode == antimony_process.REFUSED:
            raise InputError(copies.reword(message))
        if done.returncode < 0:
            raise InputError(f"it is too large or too deeply nested for Antimony to read within {seconds} s")
        if done.returncode:
            raise OSError(f"Antimony could not be run: {message}")
        return read_text(Path(folder, "flat.xml")), tuple(dict.fromkeys([*copies.names, *copies.others]))[1:]


class _Copies:
    def __init__(self, path: Path) -> None:
        self.names = {path: "part0.ant"}
        self.texts: dict[Path, str] = {}
        self.others: list[Path] = []
        self.texts[path] = self._checked(read_text(path), path)

    def reword(self, message: str) -> str:
        # libSBML's objections quote the specification before they name the fault.
        if fault := re.search(r"from libSBML:.*?Reference:[^\n]*\n\s*([^\n]+)", message, re.DOTALL):
            message = fault[1]
        message = re.sub(r"^Error in file 'part0.ant', ", "", " ".join(message.split()))
        files = {name: str(path) for path, name in self.names.items()}
        return re.sub(r"part\d+\.\w+", lambda name: files.get(name[0], name[0]), message)[:600]

    def _checked(self, text: str, path: Path) -> str:
        code = _REMARK_OR_IMPORT.sub(lambda found: "\n" * found[0].count("\n"), text)
        for number, line in enumerate(code.split("\n"), 1):
            with placed(f"line {number}"):
                for statement in line.split(";"):
                    check_size(statement)
                if re.search(r"\bimport\b", line):
                    raise InputError('write an import as: import "file.ant"')
        return _REMARK_OR_IMPORT.sub(
            lambda found: (
                found[0] if found["file"] is None else f'import "{self._add(locate(found["file"], path))}"'
            ),
            text,
        )

    def _add(self, path: Path) -> str:
        if path in self.names and path not in self.texts:
            raise InputError(f"{path.name} imports itself")
        if path not in self.names:
            if len(self.names) >= limits.MODEL_FILES:
                raise InputError(f"it is made of more files than the limit of {limits.MODEL_FILES}")
            with placed(f"imported file {path}"):
                text = read_text(path)
                is_xml = text.lstrip().startswith("<")
                self.names[path] = f"part{len(self.names)}.{'xml' if is_xml else 'ant'}"
                if is_xml:
                    _, self.texts[path], others = read_document(text, path)
                    self.others += others
                else:
                    self.texts[path] = self._checked(text, path)
        return self.names[path]
