"""What a campaign starts from: a model file, a Markov chain or a PEtab problem."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.files import CHAIN_SUFFIXES, PETAB_SUFFIXES
from engine.model.expr import symbol, symbols_in
from engine.model.load import load_model
from engine.model.model import Model
from engine.model.protocol import Change, Protocol
from engine.problem.keys import require, under
from engine.problem.observation import DataSet
from engine.problem.problem import Unknown
from engine.problem.schema.campaign import CampaignSpec

if TYPE_CHECKING:
    from engine.markov.chain import Chain
    from engine.problem.petab.observables import Observable
    from engine.problem.petab.starts import Starts


@dataclass(frozen=True)
class Source:
    """`shared_changes` tie a PEtab model to its unknowns in every condition, so new protocols have them."""

    model: Model
    files: tuple[Path, ...]
    added: frozenset[str] = frozenset()  # the names in [known] that the model's own file lacks
    chain: Chain | None = None
    unknowns: tuple[Unknown, ...] = ()
    nominal: Mapping[str, float] = field(default_factory=dict)
    data: tuple[DataSet, ...] = ()
    observables: Mapping[str, Observable] = field(default_factory=dict)
    conditions: Mapping[str, Protocol] = field(default_factory=dict)
    shared_changes: tuple[Change, ...] = ()
    starts: Starts | None = None

    @property
    def is_always_preequilibrated(self) -> bool:
        """Whether there are data, and all of them were read after a pre-equilibration."""
        return bool(self.data) and all(self.conditions[each.name].preequilibrate for each in self.data)

    @property
    def states(self) -> tuple[str, ...]:
        """A chain's states. Other models have none."""
        return tuple(self.chain.states) if self.chain else ()

    def check_rate(self, name: str, value: float) -> None:
        """Refuses a negative value of a parameter that is by itself one of a chain's rates."""
        if value < 0 and self.chain and symbol(name) in self.chain.formulas.values():
            raise InputError(f"{name!r} is a rate of the chain, so it cannot be negative.")


def open_source(spec: CampaignSpec, path: Path) -> Source:
    if spec.model is not None and path.suffix.lower() in CHAIN_SUFFIXES:
        source = _from_chain(spec, path)
    else:
        with under("petab" if spec.model is None else "model"):
            source = _from_petab(path) if spec.model is None else _from_model(path)
        if spec.start_state is not None:
            with under("start_state"):
                start_probabilities(spec.start_state, ())
    return with_known(source, spec.known)


def with_known(source: Source, known: Mapping[str, float]) -> Source:
    with under("known"):
        added = frozenset(known) - set(source.model.symbols)
        return replace(source, model=source.model.with_parameters(known), added=added)


def start_probabilities(start: Mapping[str, float], states: tuple[str, ...]) -> Mapping[str, float]:
    if not states:
        raise InputError("only a Markov chain has a start state.")
    for state in start:
        require(state, states, "a state of the chain")
    if not math.isclose(sum(start.values()), 1, abs_tol=1e-9):
        raise InputError(f"the probabilities sum to {sum(start.values()):g}, not 1.")
    return start


def _from_model(path: Path) -> Source:
    if path.suffix.lower() in PETAB_SUFFIXES:
        raise InputError("a PEtab problem goes under the key 'petab', in place of 'model'.")
    model = load_model(path)
    return Source(model, tuple(model.files))


def _from_chain(spec: CampaignSpec, path: Path) -> Source:
    from engine.markov.chain import read_chain
    from engine.markov.ode import chain_model

    with under("model"):
        chain = read_chain(path)
        if not chain.continuous:
            raise InputError("a campaign needs a chain in continuous time, with a 'rate' column.")
    if spec.start_state is None:
        raise InputError(f"the key 'start_state' is missing, as in start_state = \"{chain.states[0]}\".")
    with under("start_state"):
        start = start_probabilities(spec.start_state, tuple(chain.states))
    with under("model"):
        model = chain_model(chain, start)
    return Source(model, (path,), chain=chain)


def _from_petab(path: Path) -> Source:
    from engine.problem.petab.load import load_petab  # the petab library is slow to import

    petab = load_petab(path)
    problem = petab.problem
    return Source(
        problem.model,
        petab.files,
        unknowns=problem.unknowns,
        nominal=petab.nominal,
        data=problem.data,
        observables=petab.observables,
        conditions=problem.perturbations,
        shared_changes=_shared_changes(problem.perturbations, {each.name for each in problem.unknowns}),
        starts=petab.starts,
    )


def _shared_changes(conditions: Mapping[str, Protocol], unknowns: set[str]) -> tuple[Change, ...]:
    first, *others = [protocol.changes for protocol in conditions.values()] or [()]
    return tuple(
        change
        for change in first
        if unknowns.intersection(symbols_in([change.value])) and all(change in other for other in others)
    )
