"""A figure as a page shows it: SVG whose text is left as text, with a second layout for a phone."""

import math
import warnings
from base64 import b64encode
from html import escape
from itertools import combinations

from matplotlib.layout_engine import ConstrainedLayoutEngine

from xdrift.plots.style import Plot, styled

PHONE_WIDTH = 4.1


@styled()
def bundle(figure: Plot, caption: str, alt: str, anchor: str = "figure") -> dict[str, str]:
    """The figure by MIME type, for links to `anchor`. The PNG is for notebook viewers that do not trust HTML.

    The figure is left in its layout for a phone.
    """
    _lay_out(figure)
    picture = f'<img src="{_uri(figure)}" alt="{escape(alt)}" style="max-width:100%">'
    shown = {"text/plain": alt}
    if not figure.lacks_glyphs():
        shown["image/png"] = b64encode(figure.saved_as("png")).decode()

    # A figure that cannot be read at a phone's width keeps its size there, and scrolls.
    warnings.filterwarnings("ignore", "constrained_layout not applied")  # `styled` undoes this
    _stack(figure)
    if _is_legible(figure):
        picture = f'<picture><source media="(max-width: 540px)" srcset="{_uri(figure)}">{picture}</picture>'
    data = figure.explorable and f' data-explorable="{escape(figure.explorable)}"'
    shown["text/html"] = (
        f'<figure class="xd-figure mathjax_ignore tex2jax_ignore" id="{escape(anchor)}"{data}>'
        f'<div class="xd-picture">{picture}</div><figcaption>{escape(caption)}</figcaption></figure>'
    )
    return shown


def _uri(figure: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figure.svg().encode()).decode()}"


def _lay_out(figure: Plot) -> None:
    """Fix the layout, which is the dear part of drawing, so that no format works it out again."""
    ConstrainedLayoutEngine().execute(figure)
    # The public way leaves a stand-in, and savefig then draws twice.
    figure._layout_engine = None  # type: ignore[attr-defined]


def _stack(figure: Plot) -> None:
    """Make the figure as wide as a phone, with its panels in one column."""
    height = figure.get_figheight() + 0.2
    count = len(figure.panels)
    if figure.columns > 1:
        height = 0.92 * (height - 0.5) * count / math.ceil(count / figure.columns) + 0.5
    for ax, place in zip(figure.panels, figure.add_gridspec(count, 1)):  # type: ignore[call-overload]
        ax.set_subplotspec(place)
        ax.set_ylabel(ax.get_ylabel() or figure.panels[0].get_ylabel())
        ax.tick_params(labelleft=True, labelbottom=True)
    figure.columns = 1
    figure.set_size_inches(PHONE_WIDTH, height)
    figure.fit_text()
    _lay_out(figure)


def _is_legible(figure: Plot) -> bool:
    """Whether every panel has room, and no label runs off the figure or into its neighbour."""
    for ax in figure.panels:
        ax.apply_aspect()  # as drawing will
        low, high = ax.get_xlim()
        ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
        boxes = [
            text.get_window_extent().padded(-1)
            for text in (*ax.texts, *ticks, ax.title, ax.xaxis.label)
            if text.get_text() and not text.get_rotation()
        ]
        if (
            ax.get_position().width < 0.3
            or any(box.x0 < -2 or box.x1 > figure.bbox.x1 + 2 for box in boxes)
            or any(a.overlaps(b) for a, b in combinations(boxes, 2))
        ):
            return False
    return True
