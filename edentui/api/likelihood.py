"""The likelihood of a problem's data, for an optimiser or a sampler of the user's own."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from campaigns.catalogue import locate
from engine.arrays import Floats
from engine.errors import InputError
from engine.files import PETAB_SUFFIXES
from engine.fit.accuracy import needs_small_states
from engine.fit.posterior import Posterior
from engine.problem.keys import require
from engine.problem.rivals.rivalry import Rivalry
from engine.record.events import SOLE_MODEL
from engine.solve.runs import Accuracy

_USUAL_ATOL = 1e-10


def load_likelihood(
    source: str | Path, *, model: str | None = None, rtol: float = 1e-6, atol: float | None = None
) -> "Likelihood":
    """Of a PEtab problem, or of the data that a campaign starts with. Among rivals, name the `model`.

    With no `atol`, states are followed however small they get, if a fit of the problem would do so.
    """
    if not (0 < rtol < 1 and (atol is None or 0 < atol < np.inf)):
        raise InputError("rtol must be between 0 and 1, and atol must be positive.")
    posteriors, _ = load_posteriors(source, 0, model)
    if len(posteriors) > 1:
        raise InputError(f"{source} has rival models. Give `model` as one of {', '.join(posteriors)}.")
    [posterior] = posteriors.values()
    relative = atol is None and needs_small_states(posterior)
    return Likelihood(posterior, Accuracy(rtol, atol or _USUAL_ATOL, relative=relative))


class Likelihood:
    """The noise is as stated. A vector has a natural value for each of `names`, and a batch is
    [vector, name]: many times faster for each vector. A failed solve gives infinity."""

    def __init__(self, posterior: Posterior, accuracy: Accuracy) -> None:
        self._posterior, self._accuracy = posterior, accuracy
        self.names = list(posterior.names)
        self.bounds = [(unknown.lower, unknown.upper) for unknown in posterior.space.unknowns]

    def nllh(self, values: ArrayLike) -> float | Floats:
        """The negative log-likelihood."""
        vectors = self._checked(values)
        if vectors.ndim == 1:
            return self._posterior.nllh_of_one(vectors, self._accuracy)
        return self._posterior.negative_log_likelihood(vectors, self._accuracy)

    def nllh_and_gradient(self, values: ArrayLike) -> tuple[float | Floats, Floats]:
        """The same, with its derivatives by the natural values."""
        vectors = self._checked(values)
        found, gradients = self._posterior.gradient(np.atleast_2d(vectors), self._accuracy)
        found[np.isnan(found)] = np.inf
        return (float(found[0]), gradients[0]) if vectors.ndim == 1 else (found, gradients)

    def _checked(self, values: ArrayLike) -> Floats:
        vectors = np.asarray(values, float)
        if vectors.ndim not in (1, 2) or vectors.shape[-1] != len(self.names):
            raise InputError(f"Give {len(self.names)} values, or rows of so many, in the order of `names`.")
        return vectors


def load_posteriors(
    source: str | Path, seed: int, model: str | None = None
) -> tuple[dict[str, Posterior], Rivalry | None]:
    """By model, or of that one alone. `seed` is that of a simulated lab's start data."""
    if Path(source).suffix.lower() in PETAB_SUFFIXES:
        from engine.problem.petab.load import load_petab

        problem = load_petab(Path(source)).problem
        problems, data, rivalry = {SOLE_MODEL: problem}, {SOLE_MODEL: list(problem.data)}, None
    else:
        from engine.lab.given import given_data
        from engine.lab.simulated import SimulatedLab
        from engine.problem.campaign import load_campaign

        campaign = load_campaign(locate(source))
        problems, rivalry = dict(campaign.problems), campaign.rivalry
        data = given_data(campaign, SimulatedLab(campaign, seed) if campaign.simulated else None)
    if model is not None:
        problems, rivalry = {model: problems[require(model, problems, f"a model of {source}")]}, None
    if not any(data.values()):
        raise InputError(f"{source} has no data to fit. List the results in hand under `data`.")
    posteriors = {name: Posterior(problem, data[name]) for name, problem in problems.items()}
    if len(posteriors) == 1 and not any(len(posterior.space.free) for posterior in posteriors.values()):
        raise InputError(f"{source} leaves nothing to estimate.")
    return posteriors, rivalry
