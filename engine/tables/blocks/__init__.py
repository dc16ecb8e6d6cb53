"""The blocks of a plate reader's export: one channel's readings of some wells, at some times.

They are found by their shape, not by the maker's name. Gen5 puts wells across, beside "Time" and "T° 600".
Tecan's i-control and SparkControl put them across or down, with "Cycle Nr.", "Time [s]" and "Temp. [°C]", or
give each well a block of its own if it is read at several spots. Magellan writes times as "600s", under no
heading. All can also give each cycle as a grid in the shape of the plate.
"""

from engine.tables.blocks.block import Block
from engine.tables.blocks.find import find_blocks

__all__ = ["Block", "find_blocks"]
