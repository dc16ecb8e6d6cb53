"""Sizes past which input is refused. Each is far above real use; docs/limits.md lists them."""

FILE_BYTES = 64 * 2**20
FORMULA_DEPTH = 200
STATES = 5_000
UNKNOWNS = 2_000
TIME_POINTS = 1_000_000
STEPS = 10_000
EXPERIMENTS = 200_000
READINGS = 2_000_000
CHAIN_STATES = 1_000_000
MESSAGE_BYTES = 2**20
