"""A belief in the terms that people read: estimates, intervals, what is still open, and predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.fit.accuracy import LADDER, accuracy_for_curves
from engine.fit.belief import Belief
from engine.fit.curves import draw_curves
from engine.fit.hierarchy.curves import population_curves
from engine.fit.hierarchy.summary import add_variation
from engine.fit.likelihood.description import describe
from engine.fit.posterior import Posterior
from engine.fit.predictions import forecast, predicted_curves, solve_predictions
from engine.fit.prior import Prior
from engine.fit.undetermined import undetermined
from engine.problem.observation import Noise
from engine.problem.scores import error_scale
from engine.record.curves import Curve
from engine.record.reports import Band, ParameterReport, Summary
from engine.solve.runs import Accuracy

_PREDICTING_MEMBERS = 1_000
_DRAWN_MEMBERS = 40
_MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class Summarised:
    summary: Summary
    curves: list[Curve]
    predicted: Floats


def summarise(
    posterior: Posterior, belief: Belief, pool: Callable[[Floats], Floats] | None = None
) -> Summarised:
    """`pool` mixes other models' predictions in with the members' own."""
    posterior, space = posterior.allowing(belief.noise).tuned(belief.accuracy), posterior.space
    points = space.points(belief.members)
    centre = space.points(belief.estimate[None])[0]
    estimate = dict(zip(belief.names, belief.estimate.tolist(), strict=True))
    parameters = _parameters(posterior, points, estimate, belief.seen)

    some = slice(_PREDICTING_MEMBERS)
    accuracy = prediction_accuracy(posterior, belief)
    predicted = solve_predictions(posterior, belief.members[some], accuracy).values
    predicted = pool(predicted) if pool else predicted
    foreseen = forecast(posterior.problem, predicted, estimate, widened=belief.seen is not None)
    summary = Summary(
        parameters=parameters,
        spread_param=_band((points - centre) ** 2 @ space.target_weights),
        spread_pred=_band(foreseen.errors) if np.isfinite(foreseen.errors).any() else None,
        nllh=belief.nllh if belief.nllh is not None else _nllh(posterior, belief),
        modes=belief.modes,
        fit=belief.fit,
        diagnostics=belief.diagnostics,
        log_evidence=belief.log_evidence,
        log_evidence_error=belief.log_evidence_error,
        best_fit=dict(zip(belief.names, belief.best_fit.tolist(), strict=True)),
        misfits=belief.noise.get("misfits", []),
        outliers=belief.noise.get("outliers", []),
        description=describe(posterior, belief),
        undetermined=undetermined(posterior, points),
        notes=[
            *_trust_notes(belief, parameters),
            *belief.noise.get("notes", []),
            *belief.notes,
            *_notes(posterior),
            *foreseen.notes,
        ],
        estimate=estimate,
        interval90={each["name"]: [each["low"], each["high"]] for each in parameters},
        predictions=foreseen.centres,
        prediction_interval90=foreseen.intervals,
    )
    time_unit = posterior.problem.time_unit
    if units := {**posterior.problem.units, **({"time": time_unit} if time_unit else {})}:
        summary["units"] = units
    drawn = draw_curves(posterior, belief.members[:_DRAWN_MEMBERS], belief.best_fit, predicted)
    if posterior.problem.variations:
        add_variation(summary, posterior, belief, accuracy)
    if belief.subjects is not None:
        drawn = [*population_curves(posterior, belief), *drawn]
    return Summarised(summary, drawn, predicted)


def prediction_accuracy(posterior: Posterior, belief: Belief) -> Accuracy:
    """With no noise stated, a curve is solved to a share of its own size, however small that is."""
    curves = [replace(series, noise=Noise()) for _, series, _ in predicted_curves(posterior.problem)]
    loosest = min(belief.accuracy, LADDER[2], key=lambda accuracy: accuracy.rtol)
    return accuracy_for_curves(posterior, belief.members[:3], curves, loosest)


def _nllh(posterior: Posterior, belief: Belief) -> float:
    return float(posterior.negative_log_likelihood(belief.optima[:1], belief.accuracy)[0])


def _band(errors: Floats) -> Band:
    finite = errors[np.isfinite(errors)]
    low, high = np.quantile(finite, [0.05, 0.95]).tolist()
    return Band(mean=float(finite.mean()), low=low, high=high)


def _parameters(
    posterior: Posterior, points: Floats, estimate: dict[str, float], seen: Floats | None
) -> list[ParameterReport]:
    space = posterior.space
    spread, shrinkage = np.zeros((2, len(space.names)))
    spread[space.free] = points.std(axis=0)
    shrinkage[space.free] = np.minimum(spread[space.free] / space.prior.sd, 1)
    lows, highs = space.vectors(_intervals(space.prior, points)) if seen is None else seen
    return [
        ParameterReport(
            name=unknown.name,
            estimate=estimate[unknown.name],
            low=float(lows[k]),
            high=float(highs[k]),
            log=unknown.log,
            target=unknown.name in posterior.problem.targets,
            error=float(spread[k] / error_scale(unknown)) if spread[k] else 0.0,
            shrinkage=float(shrinkage[k]),
        )
        for k, unknown in enumerate(space.unknowns)
    ]


def _intervals(prior: Prior, points: Floats) -> Floats:
    """Central, unless the members crowd against one bound only: then the data give just a limit."""
    least, low, tenth, ninth, high, most = np.quantile(points, [0.01, 0.05, 0.1, 0.9, 0.95, 0.99], axis=0)
    width = high - low
    down = (ninth - prior.lower < width) & (prior.upper - most > width / 10)
    up = (prior.upper - tenth < width) & (least - prior.lower > width / 10)
    return np.select([down, up], [[prior.lower, ninth], [tenth, prior.upper]], [low, high])


def _trust_notes(belief: Belief, parameters: list[ParameterReport]) -> Iterator[str]:
    if (found := belief.diagnostics) and not found["converged"]:
        yield (
            f"The fit has not converged: {found['effective_members']:,.0f} effective members, R-hat "
            f"{found['r_hat']:.2f}. The intervals are widened to all the values that it has seen fit, and "
            "may still be too narrow. In a run, `eden refine` works on."
        )
    if outside := [
        each["name"] for each in parameters if not each["low"] <= each["estimate"] <= each["high"]
    ]:
        names = ", ".join(outside[:_MOST_NAMED]) + (", and more" if len(outside) > _MOST_NAMED else "")
        yield f"The estimate lies outside the 90% interval for {names}. " + (
            "It is the best fit, and the peak need not be where most of the probability is."
            if np.array_equal(belief.estimate, belief.best_fit)
            else "It is one set of values that fits, while each interval is of one unknown alone."
        )


def _notes(posterior: Posterior) -> list[str]:
    notes = [
        f"{unknown.name} was measured as {value:g}, outside its bounds. The measurement stands."
        for unknown in posterior.space.unknowns
        if not unknown.lower
        <= (value := posterior.space.revealed.get(unknown.name, unknown.lower))
        <= unknown.upper
    ]
    notes += [f"{data_set.name}: {data_set.caveats}" for data_set in posterior.data if data_set.caveats]
    return notes
