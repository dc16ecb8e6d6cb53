"""The data that a campaign starts with, as each of its models reads them."""

from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import Campaign
from engine.problem.observation import DataSet


def given_data(campaign: Campaign, lab: SimulatedLab | None) -> dict[str, list[DataSet]]:
    """By model: its `data`, and then the simulated lab's start data."""
    readings = lab.start_readings() if lab else {}
    return {
        name: [*problem.data, *(to_data_set(problem, e, readings[e.id], e.id) for e in campaign.starts[name])]
        for name, problem in campaign.problems.items()
    }
