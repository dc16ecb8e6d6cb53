"""A fit under noise that another model has settled."""

from engine.fit.likelihood import misfits
from engine.fit.likelihood.allowances import BINDING
from engine.fit.likelihood.residuals import Residuals
from engine.fit.likelihood.settle import Settled
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scored import Scored
from engine.fit.posterior import Posterior

_KEPT_OPTIMA = 64


def as_imposed(posterior: Posterior, optima: Scored) -> Settled:
    """The posterior's allowances stand. Whatever it then misses is named, and not widened any further."""
    noise = {key: value for key, value in posterior.allowances.items() if key in BINDING and value}
    fit = Residuals(posterior, optima.points[0])
    factors = {(each["data_set"], each["observable"]): each["factor"] for each in noise.get("inflation", [])}
    if missed := misfits.missed(fit, noise.get("correlation", {})):
        noise["misfits"] = [misfits.describe(fit, label, factors.get(label, 1.0)) for label in missed]
    points = optima.points
    return Settled(posterior, Scored(points, Objective(posterior).cost(points)).best(_KEPT_OPTIMA), noise)
