"""How a run searches. None means: choose by the model's cost."""

from collections.abc import Mapping
from dataclasses import dataclass

POLICIES = ("mcts", "greedy", "random")
REWARDS = ("log", "product", "param", "pred", "information")  # "product" is the paper's equation 4
TREE_POLICIES = ("uct", "ucb-tuned", "epsilon-greedy")
RECOMMENDATIONS = ("best", "mean", "visits")


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    workers: int = 1
    approve: bool = False
    horizon: int = 3
    walks: int | None = None
    version_space: int | None = None
    step_budget: float | None = None  # None: all that is left
    threshold: float = 2.0
    reward: str = "log"
    tree_policy: str = "uct"
    recommend: str = "best"
    batch: int = 1
    policy: str = "mcts"
    least_gain: float = 0.005


def as_typed(settings: Mapping[str, object]) -> str:
    """The way `eden set` takes them."""
    words = {"None": "auto", "True": "on", "False": "off"}
    texts = {name: str(value).removesuffix(".0") for name, value in settings.items()}
    return " ".join(f"{name}={words.get(text, text)}" for name, text in texts.items())
