"""Measurements beside the targets and the peers. `python -m benchmarks` runs them and writes docs/figures.md."""
