"""The YAML file that names a problem's other files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema
import yaml
from petab.v1.yaml import validate_yaml_syntax

from engine.errors import InputError
from engine.files import locate, placed, read_text

_TABLES = ("parameter", "observable", "measurement", "condition", "experiment", "mapping")


@dataclass(frozen=True)
class Files:
    """`tables` has the files of each kind of table, such as "measurement"."""

    yaml: Path
    version: int
    title: str
    model: Path
    tables: dict[str, list[Path]]

    @property
    def all(self) -> tuple[Path, ...]:
        paths = [self.yaml, self.model, *(path for kind in self.tables.values() for path in kind)]
        return tuple(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))  # noqa: PTH100 (keeps links)


def find_files(path: Path) -> Files:
    listing = _read_listing(path)
    version = int(str(listing["format_version"]).partition(".")[0])
    if version == 1:
        listing = _flatten_v1(path, listing)
        models = listing["sbml_files"]
    else:
        _refuse_extensions(path, listing)
        models = [_sbml_location(path, model) for model in listing["model_files"].values()]
    if len(models) != 1:
        raise InputError(f"{path} names {len(models)} models. Only problems with one model are supported.")
    tables = {kind: [_locate(path, name) for name in listing.get(f"{kind}_files", [])] for kind in _TABLES}
    return Files(path, version, listing.get("id", path.stem), _locate(path, models[0]), tables)


def _read_listing(path: Path) -> dict[str, Any]:
    with placed(str(path)):
        text = read_text(path)
    try:
        listing = yaml.load(text, _PlainLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{place}: not valid YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(listing, dict) or "format_version" not in listing:
        raise InputError(f"{path} is not the YAML file of a PEtab problem: it has no 'format_version'.")
    if not re.fullmatch(r"[12](\.0){0,2}", str(listing["format_version"])):
        raise InputError(f"{path}: PEtab format '{listing['format_version']}' is unknown. Use 1 or 2.0.0.")
    listing["format_version"] = str(listing["format_version"])[0] + ".0.0"
    try:
        validate_yaml_syntax(listing)
    except jsonschema.ValidationError as error:
        key = ".".join(map(str, error.absolute_path))
        raise InputError(f"{path}{f', {key}' if key else ''}: {error.message[:200]}.") from None
    return listing


class _PlainLoader(yaml.SafeLoader):
    """Refuses aliases, with which a few lines can stand for gigabytes."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=self.get_mark())
        return super().compose_node(parent, index)


def _flatten_v1(path: Path, listing: dict[str, Any]) -> dict[str, Any]:
    """Version 1 nests the files in a list of problems, each of which has its own model."""
    if len(listing["problems"]) != 1:
        raise InputError(f"{path} lists {len(listing['problems'])} problems. Only one is supported.")
    parameters = listing["parameter_file"]
    return {
        **listing["problems"][0],
        "parameter_files": [parameters] if isinstance(parameters, str) else parameters,
    }


def _refuse_extensions(path: Path, listing: dict[str, Any]) -> None:
    for name, extension in listing.get("extensions", {}).items():
        if extension.get("required", True):
            raise InputError(f"{path}: the PEtab extension '{name}' is not supported.")


def _sbml_location(path: Path, model: dict[str, str]) -> str:
    # A PySB model is a Python program: reading it would run it.
    if model["language"].lower() != "sbml":
        raise InputError(f"{path}: models in '{model['language']}' are not supported. Export it as SBML.")
    return model["location"]


def _locate(path: Path, name: object) -> Path:
    with placed(str(path)):
        found = locate(str(name), path)
    if not os.path.isfile(found):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"{path} names '{name}', but there is no such file.")
    return found
