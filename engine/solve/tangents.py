"""Sensitivities follow each good step of the states, a lane at a time with its unknowns side by side.

They have their own say in the step's error, since they move even where the states are at rest.
"""

from engine.kernel.flow import each_lane, loop, when, while_loop
from engine.kernel.memory import Var
from engine.kernel.values import FLOAT, Value, select, sum_lanes
from engine.solve.crossings import Crossings
from engine.solve.explicit import Explicit
from engine.solve.implicit import Implicit
from engine.solve.lanes import Lanes, StepArrays, copy
from engine.solve.methods import interpolate

_SLACK = 10.0  # sensitivities may have this many times the error of the states


def follow_with_tangents(
    lanes: Lanes, method: Explicit | Implicit, step: StepArrays, accepted: Value, crossings: Crossings | None
) -> list[Value]:
    """The mean squares of the method's `terms`, summed over the unknowns. Keeps the step if it is good."""
    kind = lanes.variant.tangent_type
    method.prepare_tangents(step)
    results = [lanes.variable(FLOAT) for _ in range(method.tangent_terms)]
    with each_lane(accepted) as lane:
        sums = [Var(0.0, kind) for _ in results]
        with loop(lanes.model.blocks) as block:
            tangents = method.step_tangents(step.h[lane].to(kind * 1), lane, block)
            typical = lanes.rows.typical[lane * lanes.model.blocks + block].to(kind)
            relative = (lanes.batch.rtol * lanes.strictness[lane]).to(kind) * typical
            with loop(lanes.n) as i:
                scale = lanes.rows.scale.lane(lane)[i].to(kind) + relative * abs(tangents.end[i])
                method.add_terms(sums, tangents, i, typical / scale)
            _sample(lanes, method, tangents, lane, block)
            if crossings:
                crossings.shorten_tangents(tangents, lane)
        for result, total in zip(results, sums, strict=True):
            result[lane] = sum_lanes(total) / (_SLACK**2 * lanes.n)
        with when(results[0][lane] <= 1.0):
            copy(lanes.n * lanes.model.blocks, lanes.rows.tangent_ends.retyped(kind), lanes.tangents(lane))
    return [select(accepted, result, 0.0) for result in results]


def _sample(lanes: Lanes, method: Explicit | Implicit, step: StepArrays, lane: Value, block: Value) -> None:
    """If the step is then rejected, a later one writes these samples again."""
    runs = lanes.runs
    start, end = lanes.state.lane(lane)[lanes.n], lanes.rows.end.lane(lane)[lanes.n]
    sample, per_h = Var(lanes.sample[lane]), 1.0 / step.h.to(FLOAT)
    keep = lanes.tangent_sampler(lane, block)
    with while_loop(lambda: runs.sample_time[sample] < end):
        theta = ((runs.sample_time[sample] - start) * per_h).to(step.h.type)
        keep(sample, interpolate(theta, method.dense(step, runs.sample_state[sample])))
        sample.set(sample + 1)
