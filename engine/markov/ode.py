"""A continuous-time chain as an ODE model: Kolmogorov's forward equation."""

from pathlib import PurePath

from engine import limits
from engine.errors import InputError
from engine.markov.chain import Chain, Start
from engine.model.expr import ZERO, number, symbol
from engine.model.model import Model


def chain_model(chain: Chain, start: Start) -> Model:
    """Each state is a variable that holds its probability. The parameters have no values yet."""
    _check(chain)
    rates = dict.fromkeys(chain.states, ZERO)
    for k, (source, target) in enumerate(zip(chain.sources, chain.targets, strict=True)):
        if source != target:
            flux = chain.formulas.get(k, number(chain.numbers[k])) * symbol(chain.states[source])
            rates[chain.states[source]] -= flux
            rates[chain.states[target]] += flux
    initial = dict(zip(chain.states, map(number, chain.distribution(start)), strict=True))
    return Model.from_equations(PurePath(chain.name).stem, initial, rates)


def _check(chain: Chain) -> None:
    if not chain.continuous:
        raise InputError(
            f"{chain.name} is in discrete time, so it has no ODE. Give it a 'rate' column, "
            "or analyse it with `eden markov`."
        )
    if len(chain.states) > limits.STATES:
        raise InputError(
            f"{chain.name} has more states than a model's limit of {limits.STATES:,}. "
            "`eden markov` can still analyse it."
        )
    for state in chain.states:
        if state == "time" or state in chain.parameters or state.startswith("@"):
            raise InputError(
                f"{chain.name}: the name '{state}' is a parameter's or reserved. Rename the state."
            )
