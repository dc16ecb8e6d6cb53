"""Rival models fitted outside a run."""

from collections.abc import Mapping
from dataclasses import replace

from engine.fit.estimation import Estimation, at_the_best_fit
from engine.fit.posterior import Posterior
from engine.problem.rivals.rivalry import Rivalry
from engine.record.settings import Settings
from engine.rivals.learning import learn_rivals
from engine.rivals.summary import summarise_rivals
from engine.workers.executor import Work


def estimate_rivals(
    posteriors: Mapping[str, Posterior], rivalry: Rivalry, seed: int, work: Work
) -> Estimation:
    """The leading model's, with `models` and the `decision` in its summary."""
    rivals = learn_rivals(posteriors, rivalry, {}, Settings(), (seed,), work)
    rivals = [replace(rival, belief=at_the_best_fit(rival.posterior, rival.belief)) for rival in rivals]
    return Estimation.of(summarise_rivals(rivals, rivalry)[rivals[0].name].summary)
