"""What the latest fit says of an experiment that the search did not propose."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.desk.held import HeldRun
from engine.problem.problem import Experiment
from engine.record.events import SOLE_MODEL
from engine.record.state import Proposal

if TYPE_CHECKING:
    from engine.design.situation import Rival


def broken_constraints(held: HeldRun, experiment: Experiment) -> list[str]:
    """Each in words."""
    if not held.evidence.problem.constraints:
        return []
    from engine.design.tuning.safety import broken, members_of

    return [verdict.describe() for verdict in broken(members_of(_rivals(held)), experiment)]


def gain_in_words(held: HeldRun, experiment: Experiment, replaced: Proposal) -> str:
    """Beside the proposal's, on the same simulated results, so that a small difference shows."""
    state = held.state
    if not state.fits[-1].beliefs or state.fit_due:
        return ""
    from engine.design.criteria.aim import PARAM, PRED, Aim
    from engine.design.criteria.gains import expected_gains
    from engine.design.criteria.valuation import Valuation
    from engine.workers.executor import InProcess

    others = [p.experiment for p in state.pending]
    valuation = Valuation(
        _rivals(held),
        Aim(state.settings.reward),
        (state.settings.seed, state.fits[-1].round),
        InProcess(),
        [held.evidence.experiment(state, other) for other in others],
    )
    both = [experiment, held.evidence.experiment(state, replaced.experiment)]
    removed = expected_gains(valuation.simulated(both), [(0,), (1,)]).removed
    aims = {"D_param": PARAM} | ({"D_pred": PRED} if held.evidence.problem.predictions else {})
    parts = [f"{removed[k, 0]:.1%} of {name} (as proposed, {removed[k, 1]:.1%})" for name, k in aims.items()]
    return f"It is expected to remove {' and '.join(parts)}."


def _rivals(held: HeldRun) -> list[Rival]:
    from engine.design.situation import Rival
    from engine.fit.belief import Belief
    from engine.fit.posterior import Posterior

    state, evidence = held.state, held.evidence
    # The members belong to the data that they were fitted to, which may since have changed.
    data = [] if state.fit_due else evidence.data(state)
    belief = Belief.from_arrays(held.run.belief(state.fits[-1]))
    return [Rival(SOLE_MODEL, 1.0, Posterior(evidence.problem, data), belief)]
