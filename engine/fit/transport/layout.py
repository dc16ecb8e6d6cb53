"""How a triangular map lies in its tables, for the kernel that applies it and the code that fills them."""

import numpy as np

# Each unknown gives these bases to the ones after it: its own standardised value t, and a rounded hinge
# v + √(v² + ROUNDING) for each v = side · (t − knot). Base 0 is the constant 1.
HINGE_SIDES = (1.0, 1.0, 1.0, -1.0, -1.0)
HINGE_QUANTILES = (0.3, 0.6, 0.9, 0.1, 0.4)
ROUNDING = 0.25
BASES_EACH = 1 + len(HINGE_SIDES)
FACTORS = 3  # a term is the product of so many bases

# A residual's distribution is given by its values where a standard normal has these.
LATENT_KNOTS = np.linspace(-3.5, 3.5, 15)

# One unknown's row of numbers. All but the first two are in standardised units.
CENTRE, SD, LOWER, UPPER, SOFTNESS, LEAST_LOG_SCALE, MOST_LOG_SCALE, HINGES = range(8)
RESIDUALS = HINGES + len(HINGE_SIDES)
ROW = RESIDUALS + len(LATENT_KNOTS)


def linear_base(place: int) -> int:
    """The base that is the value of the unknown at this place in the order."""
    return 1 + BASES_EACH * place
