"""Who is who among the subjects of several results, and experiments on a subject already seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.errors import InputError, nearest
from engine.model.expr import symbol
from engine.model.protocol import Change, Protocol, Step
from engine.problem.keys import under
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Problem
from engine.problem.schema.campaign import CampaignSpec


def subject_names(data: Sequence[DataSet]) -> list[list[str]]:
    """For each data set, the subject of each of its series.

    Two studies may both count their subjects from 1, so an id that an earlier result has used becomes
    RESULT:ID, unless the experiment was made on that very subject. A result with no ids is of one subject.
    """
    taken: set[str] = set()
    names = []
    for data_set in data:
        names.append([_name(each.series, data_set.name, taken) for each in data_set.measured])
        taken.update(names[-1])
    return names


def measured_subjects(data: Sequence[DataSet]) -> dict[Series, str]:
    """The subject of each series that has noise."""
    return {
        each.series: name
        for data_set, names in zip(data, subject_names(data), strict=True)
        for each, name in zip(data_set.measured, names, strict=True)
        if each.series.noise.distribution != "exact"
    }


def _name(series: Series, data_set: str, taken: set[str]) -> str:
    if series.subject in taken and not series.is_followed:
        return f"{data_set}:{series.subject}"
    return series.subject or data_set


def follow_subjects(spec: CampaignSpec, problem: Problem) -> tuple[Problem, list[str]]:
    """Assays and predictions with a `subject` take on its doses, its covariates and its own deviations."""
    histories = {
        name: each.series
        for data_set, names in zip(problem.data, subject_names(problem.data), strict=True)
        for each, name in zip(data_set.measured, names, strict=True)
    }
    unseen: dict[str, None] = {}

    def followed(curves: Sequence[Series], subject: str | None) -> tuple[Series, ...]:
        if subject is None:
            return tuple(curves)
        if subject not in histories:
            if histories and ":" not in subject:
                raise InputError(f"the data have no subject {subject!r}.{nearest(subject, histories)}")
            unseen[subject] = None
        return tuple(_of_subject(problem, series, subject, histories.get(subject)) for series in curves)

    experiments, predictions = dict(problem.experiments), []
    for name, experiment in problem.experiments.items():
        if (subject := spec.assays[experiment.assay].subject) is not None:
            with under("assays", experiment.assay, "subject"):
                experiments[name] = replace(experiment, series=followed(experiment.series, subject))
    for prediction in problem.predictions:
        with under("predictions", prediction.name, "subject"):
            series = followed(prediction.series, spec.predictions[prediction.name].subject)
            predictions.append(replace(prediction, series=series))
    notes = [
        f"'data' has no doses of subject {name!r}, so its perturbation gives them all." for name in unseen
    ]
    return replace(problem, experiments=experiments, predictions=tuple(predictions)), notes


def _of_subject(problem: Problem, series: Series, subject: str, history: Series | None) -> Series:
    protocol, conditions = series.protocol, series.conditions
    if history:
        conditions = {**history.conditions, **conditions}
        past = history.protocol.written_out()  # inputs would be taken for settings still to be chosen
        # A perturbation that the subject has had is not given again.
        protocol = past if history.perturbation == series.perturbation else one_after(past, protocol)
    protocol = replace(protocol, changes=(*protocol.changes, *_own_deviations(problem, subject)))
    return replace(series, protocol=protocol, conditions=conditions, subject=subject, is_followed=True)


def _own_deviations(problem: Problem, subject: str) -> Iterator[Change]:
    for variation in problem.variations:
        if variation.level == "subject":
            yield Change(variation.deviation_name, "set", symbol(variation.deviation_of(subject)))


def one_after(first: Protocol, second: Protocol) -> Protocol:
    """Both together. At any one time, the changes of the first come first."""
    steps: dict[float, tuple[Change, ...]] = {}
    for step in (*first.steps, *second.steps):
        steps[step.time] = steps.get(step.time, ()) + step.changes
    return replace(
        first,
        changes=(*(change for change in first.changes if change not in second.changes), *second.changes),
        steps=tuple(Step(time, steps[time]) for time in sorted(steps)),
        start=min(first.start, second.start),
        timed=(*first.timed, *second.timed),
        inputs=tuple(sorted((dict(first.inputs) | dict(second.inputs)).items())),
    )
