"""Tidy tables in, figures out, in one style.

Most figures are `dots` or `lines`. Any other is a function under ``@style.finished`` that takes its axes from
`style.panels` and draws estimates with `estimates.points`. The decorator wraps its text, and makes one legend of
whatever was drawn with a ``label``.
"""

# ruff: noqa: F401
from xdrift.plots import explorables
from xdrift.plots.comparisons import beside_chance, by_method, candidates, excess_grid, firing, grids, reasons
from xdrift.plots.estimates import dots, lines
from xdrift.plots.periods import distributions, onsets, performance, swing, timeline
from xdrift.plots.plane import isolation, oblique_cut, scatters, score_maps
from xdrift.plots.verdicts import answers, bands, by_retrain, claim, crossed, excess_curves, excess_dots
