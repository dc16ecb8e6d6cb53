"""Experiment ids, for code that must not load a solver."""


def base_id(experiment_id: str) -> str:
    """The id on the menu, without any chosen times."""
    return experiment_id.partition("@")[0]
