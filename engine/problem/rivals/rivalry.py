"""Builds each model's Problem, and that of the simulated lab's truth."""

import fnmatch
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from engine.errors import InputError
from engine.problem.assembly import Locate, assemble
from engine.problem.given import Simulated
from engine.problem.keys import is_glob, matching, require, under
from engine.problem.problem import Experiment, Problem, Unknown
from engine.problem.rivals.agreement import check_agreement
from engine.problem.rivals.borrowing import with_measurements_of
from engine.problem.rivals.specs import symbols_of, with_own_quantities, with_own_sections
from engine.problem.schema.campaign import CampaignSpec, ModelSpec
from engine.problem.schema.unknowns import ParameterSpec
from engine.problem.source import Source, with_known
from engine.record.events import SOLE_MODEL

OUTSIDER = "@truth"  # the simulated lab's model, where it is none of the rivals


@dataclass(frozen=True, eq=False)
class Rivalry:
    """All by the model's name, in the file's order. `starts` are the simulated lab's free experiments."""

    problems: Mapping[str, Problem]
    weights: Mapping[str, float]
    starts: Mapping[str, tuple[Experiment, ...]]
    restated: Mapping[str, frozenset[str]]  # the perturbations that a model states for itself
    decide_at: float
    aim: str
    true_model: str | None = None
    true_problem: Problem | None = None


def has_several_models(spec: CampaignSpec) -> bool:
    return bool(spec.models or (spec.simulated_lab and spec.simulated_lab.model))


def assemble_rivals(
    spec: CampaignSpec,
    open_model: Callable[[CampaignSpec], Source],
    locate: Locate,
    title: str,
    lenient: bool,
) -> tuple[Rivalry, Simulated | None, tuple[str, ...]]:
    entries = dict(spec.models) or {SOLE_MODEL: ModelSpec(file=spec.model or spec.petab or "")}
    names = list(entries)
    true_model, outsider = _true_model(spec, entries)
    opened = _opened(spec, entries | ({OUTSIDER: outsider} if outsider else {}), open_model)
    _refuse_strays(spec, opened)
    problems, labs, notes = {}, {}, {}
    for name, (source, own) in opened.items():
        with _about(name):
            if own.simulated_lab:
                own = _with_the_truth(own, opened) if name == true_model else own
            source = with_known(source, own.known)
            problems[name], labs[name], notes[name] = assemble(
                *_never_empty(own, source), locate, title, lenient
            )
    with under("models"):
        check_agreement(problems)
    with under("targets"):
        problems = _with_targets(spec, problems)
    time_unit = next((problem.time_unit for problem in problems.values() if problem.time_unit), None)
    problems = {name: replace(problem, time_unit=time_unit) for name, problem in problems.items()}
    rivalry = Rivalry(
        problems={name: problems[name] for name in names},
        weights={name: entries[name].weight for name in names},
        starts={name: lab.start if (lab := labs[name]) else () for name in names},
        restated={name: frozenset(entries[name].perturbations) for name in names},
        decide_at=spec.decide_at,
        aim=spec.aim,
        true_model=true_model,
        true_problem=problems[true_model] if true_model else None,
    )
    said = (
        note if all(note in notes[other] for other in names) else f"{name}: {note}"
        for name in names
        for note in notes[name]
    )
    return rivalry, labs[true_model] if true_model else None, tuple(dict.fromkeys(said))


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        model = "the simulated lab's model" if name == OUTSIDER else f"the model {name!r}"
        raise InputError(f"with {model}, {error}") from None


def _true_model(spec: CampaignSpec, entries: Mapping[str, ModelSpec]) -> tuple[str | None, ModelSpec | None]:
    """Its name, and its entry if it is none of the rivals."""
    if (lab := spec.simulated_lab) is None:
        return None, None
    if isinstance(lab.model, ModelSpec):
        return OUTSIDER, lab.model
    if lab.model is None and len(entries) == 1:
        return next(iter(entries)), None
    with under("simulated_lab"):
        if lab.model is None:
            raise InputError(f"the key 'model' is missing: which of {', '.join(entries)} is true?")
        if lab.model not in entries and PureWindowsPath(lab.model).suffix:
            return OUTSIDER, ModelSpec(file=lab.model)
        with under("model"):
            return require(lab.model, entries, "in [models], and not a model's file"), None


def _opened(
    spec: CampaignSpec, entries: Mapping[str, ModelSpec], open_model: Callable[[CampaignSpec], Source]
) -> dict[str, tuple[Source, CampaignSpec]]:
    """Each model, with the campaign as it sees it. Its lab names a model, and so has no truth."""
    opened = {}
    for name, entry in entries.items():
        with _about(name):
            own = with_own_sections(spec, entry)
            if own.simulated_lab:
                lab = own.simulated_lab.model_copy(update={"model": OUTSIDER})
                own = own.model_copy(update={"simulated_lab": lab})
            source = open_model(own)
            opened[name] = source if entry.measurements else replace(source, data=()), own
    if spec.start_state and not any(source.chain for source, _ in opened.values()):
        raise InputError("start_state: only a Markov chain has a start state.")
    measured = next((source for source, _ in opened.values() if source.data), None)
    for name, (source, own) in opened.items():
        if measured and not source.data:
            with _about(name):
                opened[name] = with_measurements_of(measured, source, own)
    in_any_model = {symbol for source, _ in opened.values() for symbol in symbols_of(source)}
    return {
        name: (source, with_own_quantities(own, spec, entries[name], source, in_any_model))
        for name, (source, own) in opened.items()
    }


def _refuse_strays(spec: CampaignSpec, opened: Mapping[str, tuple[Source, CampaignSpec]]) -> None:
    """A shared name that no model has, and no formula uses, is a slip of the pen."""
    known = {n for source, own in opened.values() for n in (*symbols_of(source), *own.known, *own.parameters)}
    for table, keys in ("parameters", spec.parameters), ("known", spec.known):
        for key in keys:
            with under(table, key):
                matching(key, known, "in any of the models, or used by a formula")
                having = [source for source, _ in opened.values() if key in symbols_of(source)]
                is_computed = all(key in source.model.rules for source in having)
                is_taken = any(key in {*own.known, *own.parameters} for _, own in opened.values())
                if is_computed and not (is_taken or is_glob(key)):
                    raise InputError(f"{key!r} is computed by a rule in each model that has it.")


def _with_the_truth(own: CampaignSpec, opened: Mapping[str, tuple[Source, CampaignSpec]]) -> CampaignSpec:
    """True values of other models' unknowns may stand, so that only `model` need change to try another."""
    assert own.simulated_lab
    source = next(source for source, each in opened.values() if each is own)
    is_outsider = OUTSIDER in opened
    elsewhere = {n for other, each in opened.values() for n in (*symbols_of(other), *each.parameters)}
    elsewhere -= {*symbols_of(source), *own.parameters}
    truth = {
        name: value
        for name, value in own.simulated_lab.truth.items()
        if name not in elsewhere and own.known.get(name) != value
    }
    parameters = dict(own.parameters)
    for name, value in truth.items():
        # Nobody fits an outsider, so its own quantities need no prior.
        stated = any(fnmatch.fnmatchcase(name, key) for key in own.parameters)
        if is_outsider and not stated and name in source.model.symbols:
            bounds = [value / 10, value * 10] if value > 0 else [2 * value - 1, 1.0]
            parameters[name] = ParameterSpec(bounds=bounds)
    lab = own.simulated_lab.model_copy(update={"model": None, "truth": truth})
    return own.model_copy(update={"simulated_lab": lab, "parameters": parameters})


def _never_empty(own: CampaignSpec, source: Source) -> tuple[CampaignSpec, Source]:
    """A rival may have nothing to learn. Solving needs an unknown, so a constant stands in as a known one."""
    if own.parameters or own.population or any(u.name not in own.known for u in source.unknowns):
        return own, source
    constants = source.model.parameters
    values = {name: value for name, value in constants.items() if not math.isnan(value)} | own.known
    name, value = next(reversed(values.items()), ("none", 0.0))
    changes: dict[str, object] = {"known": {key: each for key, each in own.known.items() if key != name}}
    if (lab := own.simulated_lab) and lab.model is None:
        changes["simulated_lab"] = lab.model_copy(update={"truth": lab.truth | {name: value}})
    return own.model_copy(update=changes), replace(source, unknowns=(Unknown(name, value, value, log=False),))


def _with_targets(spec: CampaignSpec, problems: Mapping[str, Problem]) -> dict[str, Problem]:
    """A model that has none of the `targets` keeps its usual ones."""
    lasting = {name: [u.name for u in each.unknowns if not u.per_result] for name, each in problems.items()}
    everywhere = list(dict.fromkeys(name for names in lasting.values() for name in names))
    wanted = {name for key in spec.targets for name in matching(key, everywhere, "an unknown of any model")}
    return {
        name: replace(each, targets=tuple(n for n in lasting[name] if n in wanted) or each.targets)
        for name, each in problems.items()
    }
