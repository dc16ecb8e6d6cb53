"""What the latest fit says of an experiment that the search did not propose."""

from engine.desk.held import HeldRun
from engine.problem.problem import Experiment
from engine.record.state import Proposal


def broken_constraints(held: HeldRun, experiment: Experiment) -> list[str]:
    """Each in words."""
    if not held.evidence.problem.constraints:
        return []
    from engine.design.tuning.safety import Members, broken
    from engine.fit.belief import Belief
    from engine.fit.posterior import Posterior

    state = held.state
    belief = Belief.from_arrays(held.run.belief(state.fits[-1]))
    members = Members.of(Posterior(held.evidence.problem, []), belief)
    return [verdict.describe() for verdict in broken([members], experiment)]


def gain_in_words(held: HeldRun, experiment: Experiment, replaced: Proposal) -> str:
    return ""
