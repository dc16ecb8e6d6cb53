"""A run's campaign and data, as the objects that fitting and design work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.problem.binding import to_data_set
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet
from engine.problem.prices import PriceList
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings
from engine.record.run import RunDirectory
from engine.record.state import Purchase, RunState

if TYPE_CHECKING:
    from engine.lab.simulated import SimulatedLab
    from engine.problem.campaign import Campaign


class UnloadableError(InputError):
    """The run's copy of its campaign is refused."""


class Evidence:
    """For one version of the campaign. Loading a model is slow, so it waits until something needs it."""

    def __init__(self, run: RunDirectory, state: RunState) -> None:
        self._folder, self._fingerprint = state.campaign, state.fingerprints[-1]
        self._run, self._seed = run, state.settings.seed
        self._data_sets: dict[tuple[str, str | None, str], DataSet] = {}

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
                f"The run's campaign no longer loads: {error} Mend that in your own files, or in a copy of "
                f"{folder / 'files'}, and give the campaign file to `eden amend`. Results and money stay."
            ) from None

    @property
    def problem(self) -> Problem:
        return self.campaign.problem

    @cached_property
    def lab(self) -> SimulatedLab | None:
        if not self.campaign.simulated:
            return None
        from engine.lab.simulated import SimulatedLab  # slow to import

        return SimulatedLab(self.campaign, self._seed)

    @cached_property
    def given(self) -> list[DataSet]:
        """The data that were not bought."""
        return [*self.problem.data, *(self.lab.start_data() if self.lab else ())]

    def data(self, state: RunState) -> list[DataSet]:
        data = [*self.given, *map(self._data_set, state.results)]
        rulings = (tuple(r for r in state.rulings if r["data_set"] == each.name) for each in data)
        return [replace(each, rulings=own) if own else each for each, own in zip(data, rulings, strict=True)]

    def check_takes(self, state: RunState, campaign: Campaign) -> None:
        """Raises InputError unless this campaign, in the run's place, would read its results and orders."""
        other = Evidence(self._run, state)
        other.campaign = campaign
        if state.simulated and not campaign.simulated:
            raise InputError("the run plays the lab itself, which needs [simulated_lab].")
        names = [data.name for data in other.data(state)]
        if len(set(names)) < len(names):
            raise InputError("some of its data have the name of a result.")
        for order in state.pending:
            other.experiment(state, order.experiment)

    def experiment(self, state: RunState, experiment_id: str) -> Experiment:
        return find_experiment(self.problem, experiment_id, state.settings_of.get(experiment_id))

    def readings(self, name: str) -> Readings:
        return Readings.from_arrays(self._run.arrays(name))

    def _data_set(self, result: Purchase) -> DataSet:
        key = result.name, result.readings, result.experiment
        if key not in self._data_sets:
            experiment = find_experiment(self.problem, result.experiment, result.settings)
            readings = Readings.from_arrays(self._run.readings(result))
            data = to_data_set(self.problem, experiment, readings, result.name)
            self._data_sets[key] = replace(data, caveats=result.caveats)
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
