"""The simulated lab and its scorer: the only code that knows the truth."""

from engine.lab.simulated import SimulatedLab

__all__ = ["SimulatedLab"]
