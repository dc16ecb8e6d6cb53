"""A campaign file, loaded; and the copy of it that a run keeps."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from engine.errors import InputError
from engine.files import placed, read_bytes
from engine.problem.assembly import assemble
from engine.problem.document import check_keys, parse_toml
from engine.problem.given import Simulated
from engine.problem.goals import named_goals
from engine.problem.keys import under
from engine.problem.problem import Experiment, Problem
from engine.problem.rivals.rivalry import Rivalry, assemble_rivals, has_several_models
from engine.problem.schema.campaign import CampaignSpec
from engine.problem.source import Source, open_source
from engine.record.events import SOLE_MODEL

_MANIFEST = "files.json"
ASKED = "the_one_asked_for"  # the name of the prediction that `with_prediction` adds


@dataclass(frozen=True, eq=False)
class Campaign:
    """`fingerprint` changes with any value in the file and any byte of a file that it names, and not with
    comments, layout or location. `notes` tell the user what was read from tables, and what looks odd."""

    problem: Problem
    simulated: Simulated | None
    path: Path
    fingerprint: str
    notes: tuple[str, ...]
    references: Mapping[str, Path]  # each path as it is written in the file, and where it led
    contents: Mapping[Path, bytes]  # every file as it was when it was read
    lenient: bool = False  # it is a run's copy: what was taken in when the run began is not refused later
    rivalry: Rivalry | None = None  # with [models]; `problem` is then that of the first
    goals: Mapping[str, float] = field(default_factory=dict)  # errors wanted, by unknown or prediction

    @property
    def problems(self) -> Mapping[str, Problem]:
        """By the model's name. All have the same experiments, predictions and readings."""
        return self.rivalry.problems if self.rivalry else {SOLE_MODEL: self.problem}

    @property
    def starts(self) -> Mapping[str, tuple[Experiment, ...]]:
        """By model, the simulated lab's free experiments."""
        return (
            self.rivalry.starts
            if self.rivalry
            else {SOLE_MODEL: self.simulated.start if self.simulated else ()}
        )

    @property
    def true_problem(self) -> Problem:
        """What the simulated lab plays."""
        return (self.rivalry and self.rivalry.true_problem) or self.problem


def load_campaign(path: str | Path) -> Campaign:
    folder = Path(path).parent
    return _load(Path(path), lambda written: folder / PureWindowsPath(written).as_posix())


def with_prediction(campaign: Campaign, table: Mapping[str, Any]) -> Campaign:
    """Loaded again, as if its [predictions] ended with this one. A refusal names the table's key."""
    try:
        again = _load(campaign.path, campaign.references.__getitem__, campaign.lenient, table)
    except KeyError:
        again = None
    except InputError as error:
        cause = str(error).removeprefix(f"{campaign.path}: ")
        raise InputError(re.sub(rf"predictions\.{ASKED}(\.|: )", "", cause)) from None
    if again is None or again.fingerprint != campaign.fingerprint:
        raise InputError(f"{campaign.path} or its files have changed since it was loaded. Load it again.")
    return again


def save_campaign(campaign: Campaign, folder: Path) -> None:
    """Copies every file, placed as they are among themselves, since some of them name others."""
    root = Path(os.path.commonpath([path.parent for path in campaign.contents]))

    def copy_of(path: Path) -> str:
        return ("files" / _absolute(path).relative_to(root)).as_posix()

    references = {written: copy_of(path) for written, path in campaign.references.items()}
    about = {"campaign": copy_of(campaign.path), "references": references}
    manifest = json.dumps(about, indent=1)
    copies = {copy_of(path): content for path, content in campaign.contents.items()}
    for name, content in {**copies, _MANIFEST: manifest.encode()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def load_saved(folder: Path) -> Campaign:
    try:
        manifest = json.loads(read_bytes(folder / _MANIFEST))
        path = folder / manifest["campaign"]
        references = {written: folder / copy for written, copy in manifest["references"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: the run's copy of its campaign is damaged: {error}") from None

    def inside(file: Path) -> Path:
        if not file.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"the run's copy of its campaign names a file outside {folder}.")
        return file

    def find(written: str) -> Path:
        return inside(references.get(written, path.parent / written))

    campaign = _load(inside(path), find, lenient=True)
    for file in campaign.contents:
        inside(file)
    return campaign


def _absolute(path: Path) -> Path:
    """Links stay as they are, because other files know a link by its own name."""
    return Path(os.path.normpath(path.absolute()))


def _with_relative_paths(path: Path, contents: Mapping[Path, bytes]) -> bytes:
    """A PEtab YAML or a model may name its parts by absolute path, which a copy could not follow."""
    text = contents[path]
    for part in sorted(contents.keys() - {path}, reverse=True):
        text = text.replace(os.fsencode(part), os.fsencode(os.path.relpath(part, path.parent)))
    return text


def _load(
    path: Path,
    find: Callable[[str], Path],
    lenient: bool = False,
    asked: Mapping[str, Any] | None = None,
) -> Campaign:
    references: dict[str, Path] = {}
    contents: dict[Path, bytes] = {}

    def locate(written: str) -> Path:
        references[written] = find(written)
        with placed(str(references[written])):
            contents[_absolute(references[written])] = read_bytes(references[written])
        return references[written]

    def open_model(spec: CampaignSpec) -> Source:
        with under("petab" if spec.model is None else "model"):
            model_path = locate(spec.model or spec.petab or "")
        source = open_source(spec, model_path)
        contents.update({_absolute(file): read_bytes(file) for file in source.files})
        parts = {file: contents[file] for file in map(_absolute, (model_path, *source.files))}
        contents[_absolute(model_path)] = _with_relative_paths(_absolute(model_path), parts)
        return source

    rivalry = None
    with placed(str(path)):
        contents[_absolute(path)] = read_bytes(path)
        document = parse_toml(contents[_absolute(path)])
        more = {"predictions": {**document.get("predictions", {}), ASKED: asked}} if asked else {}
        spec = check_keys(document | more)
        if lenient:  # a run has begun on the default start, so it need no longer be stated
            spec = spec.model_copy(update={"preequilibrate": spec.preequilibrate})
        if has_several_models(spec):
            rivalry, simulated, notes = assemble_rivals(spec, open_model, locate, path.stem, lenient)
            problem = next(iter(rivalry.problems.values()))
        else:
            problem, simulated, notes = assemble(spec, open_model(spec), locate, path.stem, lenient)
        with under("goals"):
            goals = named_goals(spec.goals, list(rivalry.problems.values()) if rivalry else [problem])
    digests = [hashlib.sha256(content).hexdigest() for content in list(contents.values())[1:]]
    fingerprint = hashlib.sha256(json.dumps([document, digests]).encode()).hexdigest()
    return Campaign(
        problem, simulated, path, fingerprint, notes, references, contents, lenient, rivalry, goals
    )
