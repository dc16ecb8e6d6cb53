"""A plan's curve of precision against money, for a terminal."""

from edentui.terminal.answers import curves
from edentui.terminal.plot import Layer, Line, Points
from engine.record.answers import PlanAnswer


def curve_layers(found: PlanAnswer) -> list[Layer]:
    sums, layers = [point["price"] for point in found["curve"]], list[Layer]()
    for (name, errors), style in zip(curves(found).items(), ("cyan", "yellow", "magenta"), strict=False):
        layers.append(Line(sums, errors, name, style))
    if (flat := found["flat_at"]) in sums:
        layers.append(Points([flat], [curves(found)["parameters"][sums.index(flat)]], "flattens", "green"))
    return layers
