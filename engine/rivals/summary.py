"""All models' beliefs in the terms that people read: the leader's estimates, and averaged predictions."""

import math
from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.situation import Rival
from engine.fit.summary import Summarised, summarise
from engine.problem.rivals.rivalry import Rivalry
from engine.record.models import ModelReport
from engine.record.reports import Summary
from engine.rivals.odds import log_evidence, probability_errors
from engine.rivals.verdict import decision, fits, reading_count

_POOLED_MEMBERS = 2_000  # so that rounding moves no model's share by more than 1/4,000


def summarise_rivals(rivals: Sequence[Rival], rivalry: Rivalry | None) -> dict[str, Summarised]:
    """By model. The first is the leader's, which speaks for all: its predictions are averaged over the
    models, and its summary has `models` and the `decision`."""
    leader, *others = rivals
    if rivalry is None:
        return {leader.name: summarise(leader.posterior, leader.belief)}
    found = {rival.name: summarise(rival.posterior, rival.belief) for rival in others}
    rest = [each.predicted for each in found.values()]
    averaged = summarise(leader.posterior, leader.belief, lambda own: pooled(rivals, [own, *rest]))
    found = {leader.name: averaged} | found
    summary = averaged.summary
    summary["models"] = {
        rival.name: _report(rival, error, found[rival.name].summary, rivalry.weights[rival.name])
        for rival, error in zip(rivals, probability_errors(rivals).tolist(), strict=True)
    }
    summary["decision"] = decision(rivals, rivalry.decide_at)
    summary["notes"][:0] = summary["decision"]["explanation"]
    return found


def pooled(rivals: Sequence[Rival], values: Sequence[Floats]) -> Floats:
    """From [member, ...] for each rival, one fair sample in which each has its probability's share."""
    counts = [round(_POOLED_MEMBERS * rival.probability) for rival in rivals]
    if counts[0] == _POOLED_MEMBERS:
        return values[0]
    parts = [own[np.arange(count) % len(own)] for own, count in zip(values, counts, strict=True)]
    return np.random.default_rng(0).permutation(np.concatenate(parts))


def _report(rival: Rival, error: float, summary: Summary, weight: float) -> ModelReport:
    """AIC = 2 k + 2 nllh (Akaike 1974) and BIC = k ln n + 2 nllh (Schwarz 1978), for k fitted unknowns."""
    belief, nllh = rival.belief, summary["nllh"]
    unknowns = sum(not unknown.deviation_of for unknown in rival.posterior.space.free_unknowns)
    return ModelReport(
        probability=rival.probability,
        probability_error=error,
        log_evidence=log_evidence(rival.posterior, belief),
        log_evidence_error=belief.log_evidence_error,
        aic=2 * unknowns + 2 * nllh,
        bic=unknowns * math.log(max(reading_count(rival), 1)) + 2 * nllh,
        nllh=nllh,
        unknowns=unknowns,
        weight=weight,
        fits=fits(rival),
        misfits=summary["misfits"],
        outliers=summary["outliers"],
        diagnostics=belief.diagnostics,
        estimate=summary["estimate"],
        best_fit=summary["best_fit"],
        interval90=summary["interval90"],
    )
