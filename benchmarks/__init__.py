"""Measurements beside targets and peers. `python -m benchmarks` runs them and writes docs/figures.md."""
