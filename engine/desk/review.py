"""What the latest fit says of an experiment that the search did not propose."""

from __future__ import annotations

from dataclasses import replace

from engine.desk.held import HeldRun
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.record.ids import base_id
from engine.record.state import Proposal


def broken_constraints(held: HeldRun, experiment: Experiment) -> list[str]:
    """Each in words."""
    if not any(problem.constraints for problem in held.evidence.campaign.problems.values()):
        return []
    from engine.design.tuning.safety import broken, members_of

    return [
        verdict.describe() for verdict in broken(members_of(held.evidence.rivals(held.state)), experiment)
    ]


def gain_in_words(held: HeldRun, experiment: Experiment, replaced: Proposal) -> str:
    """Beside the proposal's, on the same simulated results, so that a small difference shows."""
    state = held.state
    if not state.fits[-1].beliefs or state.fit_due:
        return ""
    from engine.design.criteria.aim import MODEL, PARAM, PRED
    from engine.design.criteria.gains import expected_gains
    from engine.design.criteria.valuation import Valuation
    from engine.rivals.advice import aim_of
    from engine.workers.executor import InProcess

    others = [p.experiment for p in state.pending]
    rivals = held.evidence.rivals(state)
    leader, aim = rivals[0], aim_of(rivals, held.evidence.campaign.rivalry)
    valuation = Valuation(
        rivals,
        replace(aim, reward=state.settings.reward),
        (state.settings.seed, state.fits[-1].round),
        InProcess(),
        [held.evidence.experiment(state, other, leader.name) for other in others],
    )
    own = find_experiment(leader.posterior.problem, base_id(experiment.id), experiment.settings)
    both = [own, held.evidence.experiment(state, replaced.experiment, leader.name)]
    removed = expected_gains(valuation.simulated(both), [(0,), (1,)]).removed
    aims = {"D_param": PARAM} | ({"D_pred": PRED} if held.evidence.problem.predictions else {})
    aims |= {"the doubt between models": MODEL} if len(valuation.rivals) > 1 else {}
    parts = [f"{removed[k, 0]:.1%} of {name} (as proposed, {removed[k, 1]:.1%})" for name, k in aims.items()]
    return f"It is expected to remove {' and '.join(parts)}."
