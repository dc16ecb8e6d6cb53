"""All the blocks of a sheet, each with its label."""

import re
from dataclasses import replace

from engine.tables.blocks.across import wells_across
from engine.tables.blocks.block import Block, is_log
from engine.tables.blocks.down import wells_down
from engine.tables.blocks.shaped import plate_grids
from engine.tables.cells import Cell, as_text
from engine.tables.grids import Grid, is_blank

_NAMED = re.compile(r"(?:label|name)\b:? ?(.*)", re.IGNORECASE)
_SPOT = r"\d+;\d+"  # Tecan draws the spots of a well under the title
_NO_TITLE = re.compile(rf"{_SPOT}|(cycles?|zykl\w+|temp\w*)\b.*|[\d.,]+ ?°C", re.IGNORECASE)


def find_blocks(grid: Grid) -> list[Block]:
    """In the order of the file. A block with no title has that of the one before."""
    found = [*wells_across(grid), *wells_down(grid)]
    # After a kinetic run, a grid with no time holds what the software made of it.
    found += [block for block in plate_grids(grid) if block.times[0] != "" or not found]
    blocks: list[Block] = []
    for block in sorted(found, key=lambda each: each.rows.start):
        after = blocks[-1].rows.stop if blocks else 0
        label = block.label or _title(grid.rows[after : block.rows.start])
        blocks += replace(block, label=label or (blocks[-1].label if blocks else "")).without_repeats()
    return blocks


def _title(rows: list[list[Cell]]) -> str:
    """The lone text just above a block, or else the last "Label: ..." among the settings above it."""
    lines = [[as_text(cell) for cell in row if cell != ""] for row in rows if not is_blank(row)]
    lines = [line for line in lines if not (_NO_TITLE.fullmatch(line[0]) or (line[1:] and is_log(line[0])))]
    if lines and len(lines[-1]) == 1 and not _NAMED.match(lines[-1][0]):
        return lines[-1][0]
    for line in reversed(lines):
        if named := _NAMED.fullmatch(" ".join(line)):
            return named[1]
    return ""
