"""A run's campaign and data, as the objects that fitting and design work on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.problem.binding import to_data_set
from engine.problem.keys import require
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet
from engine.problem.prices import PriceList
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings
from engine.problem.rivals.agreement import check_same_readings
from engine.record.events import Fitted
from engine.record.run import RunDirectory
from engine.record.state import Purchase, RunState

if TYPE_CHECKING:
    from engine.design.situation import Rival
    from engine.fit.belief import Belief
    from engine.lab.simulated import SimulatedLab
    from engine.problem.campaign import Campaign


class UnloadableError(InputError):
    """The run's copy of its campaign is refused."""


class Evidence:
    """For one version of the campaign. Loading a model is slow, so it waits until something needs it."""

    def __init__(self, run: RunDirectory, state: RunState) -> None:
        self._folder, self._fingerprint = state.campaign, state.fingerprints[-1]
        self._run, self._seed, self._lab_folder = run, state.settings.seed, state.lab
        self._data_sets: dict[tuple[str, str, str | None, str], DataSet] = {}

    def is_of(self, state: RunState) -> bool:
        """After a backup is restored, another amendment may take the same folder."""
        return (self._folder, self._fingerprint) == (state.campaign, state.fingerprints[-1])

    @cached_property
    def campaign(self) -> Campaign:
        from engine.problem.campaign import load_saved

        folder = self._run.folder.subfolder(self._folder)
        try:
            return load_saved(folder)
        except InputError as error:  # a later release may refuse what an earlier one took
            raise UnloadableError(
                f"The run's campaign no longer loads: {str(error).rstrip('.')}. "
                f"Mend that in your own files, or in a copy of {folder / 'files'}, "
                "and give the campaign file to `eden amend`. Results and money stay."
            ) from None

    @property
    def problem(self) -> Problem:
        """The first model's. Its menu, prices and readings are those of all."""
        return self.campaign.problem

    @cached_property
    def played(self) -> Campaign:
        """The campaign whose truth the simulated lab plays. An amendment cannot change that."""
        from engine.problem.campaign import load_saved

        return load_saved(self._run.folder.subfolder(self._lab_folder)) if self._lab_folder else self.campaign

    @cached_property
    def lab(self) -> SimulatedLab | None:
        if not self.campaign.simulated:
            return None
        from engine.lab.simulated import SimulatedLab  # slow to import

        return SimulatedLab(self.played, self._seed)

    @cached_property
    def _given(self) -> dict[str, list[DataSet]]:
        from engine.lab.given import given_data

        return given_data(self.campaign, self.lab)

    @property
    def given(self) -> list[DataSet]:
        """The data that were not bought."""
        return next(iter(self._given.values()))

    def data_by_model(self, state: RunState) -> dict[str, list[DataSet]]:
        return {model: self.data(state, model) for model in self.campaign.problems}

    def rivals(self, state: RunState) -> list[Rival]:
        """As of the latest fit, the most probable first. There are none if an amendment has outdated it."""
        from engine.fit.posterior import Posterior
        from engine.rivals.odds import weighed

        if not (state.fits and state.warm and (beliefs := self.beliefs(state.fits[-1]))):
            return []
        # The members belong to the data that they were fitted to, which may since have changed.
        posteriors = {
            name: Posterior(self.campaign.problems[name], [] if state.fit_due else self.data(state, name))
            for name in beliefs
        }
        return weighed(posteriors, beliefs, self.weights)

    def model_named(self, state: RunState, model: str | None) -> str:
        """The one that is asked for, or else the most probable."""
        problems = self.campaign.problems
        if model is not None:
            return require(model, problems, "a model of this run")
        return next(
            name for name in [*(state.fits[-1].beliefs if state.fits else ()), *problems] if name in problems
        )

    def belief(self, state: RunState, model: str) -> Belief | None:
        """None unless the latest fit was of the model as it is now."""
        from engine.fit.belief import Belief

        is_fitted = state.fits and state.warm and model in state.fits[-1].beliefs
        return Belief.from_arrays(self._run.belief(state.fits[-1], model)) if is_fitted else None

    def beliefs(self, fit: Fitted) -> dict[str, Belief]:
        """Of the models that the campaign still has, the most probable first."""
        from engine.fit.belief import Belief

        names = (name for name in fit.beliefs if name in self.campaign.problems)
        return {name: Belief.from_arrays(self._run.belief(fit, name)) for name in names}

    @property
    def weights(self) -> Mapping[str, float]:
        return self.campaign.rivalry.weights if self.campaign.rivalry else {}

    def data(self, state: RunState, model: str | None = None) -> list[DataSet]:
        """As this model reads them, or else the first."""
        model = model or next(iter(self.campaign.problems))
        data = [*self._given[model], *(self._data_set(result, model) for result in state.results)]
        rulings = (tuple(r for r in state.rulings if r["data_set"] == each.name) for each in data)
        return [replace(each, rulings=own) if own else each for each, own in zip(data, rulings, strict=True)]

    def check_takes(self, state: RunState, campaign: Campaign, lab: str = "") -> None:
        """Raises InputError unless this campaign, in the run's place, would read its results and orders."""
        other = Evidence(self._run, state)
        other.campaign, other._lab_folder = campaign, lab
        if state.simulated and not campaign.simulated:
            raise InputError("the run plays the lab itself, which needs [simulated_lab].")
        check_same_readings(other.data_by_model(state))
        names = [data.name for data in other.data(state)]
        if len(set(names)) < len(names):
            raise InputError("some of its data have the name of a result.")
        for order in state.pending:
            other.experiment(state, order.experiment)

    def experiment(self, state: RunState, experiment_id: str, model: str | None = None) -> Experiment:
        problem = self.campaign.problems[model] if model else self.problem
        return find_experiment(problem, experiment_id, state.settings_of.get(experiment_id))

    def readings(self, name: str) -> Readings:
        return Readings.from_arrays(self._run.arrays(name))

    def _data_set(self, result: Purchase, model: str) -> DataSet:
        key, problem = (model, result.name, result.readings, result.experiment), self.campaign.problems[model]
        if key not in self._data_sets:
            experiment = find_experiment(problem, result.experiment, result.settings)
            readings = Readings.from_arrays(self._run.readings(result))
            data = to_data_set(problem, experiment, readings, result.name)
            self._data_sets[key] = replace(data, caveats=result.caveats, units=result.units)
        return self._data_sets[key]

    def price(self, state: RunState, experiment: Experiment, also_bought: Sequence[str] = ()) -> float:
        return PriceList(self.problem, [*state.paid_for, *also_bought], state.prices).price(experiment)

    def name_for(self, state: RunState, experiment: Experiment) -> str:
        """For its next result: the experiment's id, numbered if there may be several."""
        taken = {purchase.name for purchase in state.purchases} | {data.name for data in self.given}
        if experiment.repeat == 1 and experiment.id not in taken:
            return experiment.id
        numbers = range(1 + (experiment.id in taken), len(taken) + 2)
        return next(name for number in numbers if (name := f"{experiment.id}#{number}") not in taken)
