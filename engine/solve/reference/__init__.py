"""The reference solver. It takes every System, and the compiled integrators are tested against it."""

from engine.solve.reference.simulation import solve_reference

__all__ = ["solve_reference"]
