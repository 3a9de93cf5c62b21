"""Reads a figure as a person would: from what is drawn, by way of the legend and the ticks."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex


def legend(figure):
    """The sample beside each label."""
    (box,) = figure.legends
    return {text.get_text(): handle for text, handle in zip(box.get_texts(), box.legend_handles, strict=True)}


def look(line):
    return to_hex(line.get_color()), line.get_marker(), to_hex(line.get_markerfacecolor(), keep_alpha=True)


def shown_as(ax, label):
    """The points that look like the legend's sample for `label`."""
    sample = look(legend(ax.figure)[label])
    points = [point for line in ax.lines if look(line) == sample for point in line.get_xydata().tolist()]
    return [point for point in points if np.isfinite(point).all()]


def by_row(ax, label):
    """In a forest plot, the value of each such point, by the name of its row."""
    rows = names(ax.figure.axes[0].yaxis)
    return {rows[round(y)]: x for x, y in shown_as(ax, label)}


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def strokes(ax, along):
    """The two ends of each interval, along "x" or "y"."""
    layers = [layer for layer in ax.collections if isinstance(layer, LineCollection)]
    ends = [each for layer in layers for each in layer.get_segments() if len(each) == 2]
    return sorted(tuple(each[:, "xy".index(along)]) for each in ends)


def dashed(ax, along):
    return [line.get_xydata()[0, "xy".index(along)] for line in ax.lines if line.get_linestyle() == "--"]


def cells(ax, rows):
    """The text that is printed at each row and column, by their ticks' names."""

    def nearest(axis, place):
        return names(axis)[np.abs(axis.get_ticklocs() - place).argmin()]

    places = {text: text.get_position() for text in ax.texts}
    return {(nearest(rows, y), nearest(ax.xaxis, x)): text.get_text() for text, (x, y) in places.items()}


def is_grey(colour):
    red, green, blue = (to_hex(colour)[i : i + 2] for i in (1, 3, 5))
    return red == green == blue
