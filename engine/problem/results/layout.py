"""What the columns of a table are for."""

from dataclasses import dataclass, field


@dataclass
class Strip:
    """A column of readings. In a long table, each row names its observable.

    `statistics` has the columns with its "sd", "sem" and "n".
    """

    column: int
    observable: str | None
    perturbation: str | None
    is_mean: bool
    statistics: dict[str, int] = field(default_factory=dict)


@dataclass
class Layout:
    """`roles` has a column for some of `task.ROLES`, and for "unit" and "time unit". `foreign` has the
    columns of what the model knows and the experiment did not order."""

    roles: dict[str, int] = field(default_factory=dict)
    strips: list[Strip] = field(default_factory=list)
    conditions: dict[str, int] = field(default_factory=dict)
    foreign: dict[str, int] = field(default_factory=dict)
