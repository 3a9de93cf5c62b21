"""A figure as a page shows it: SVG whose text is left as text, with a second layout for a phone."""

import base64
import copy
import io
import math
import re
import warnings
from html import escape
from itertools import combinations

from matplotlib import font_manager
from matplotlib.text import Text

from xdrift.plots.style import Plot, styled

MOST_SHAPES = 1000
"""A layer with more points or cells than this is drawn as pixels, to keep the page light."""
PHONE_WIDTH = 4.1
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


@styled()
def svg(figure: Plot) -> str:
    """The figure as an SVG document. The browser sets its text, so names in any script display."""
    for ax in figure.panels:
        for layer in ax.collections:
            if max(len(layer.get_offsets()), len(layer.get_paths())) > MOST_SHAPES:  # type: ignore[arg-type]
                layer.set_rasterized(True)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return _NOT_XML.sub("", buffer.getvalue()).replace("'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif")


def lacks_glyphs(figure: Plot) -> bool:
    """Whether the figure has a character that matplotlib's own font would draw as a box."""
    known = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    return any(ord(c) > 127 and ord(c) not in known for text in figure.findobj(Text) for c in text.get_text())


@styled()
def pdf(figure: Plot) -> bytes:
    """The figure as a PDF with its fonts embedded as TrueType, which publishers ask for."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", dpi=300, metadata={"CreationDate": None})
    return buffer.getvalue()


@styled()
def bundle(figure: Plot, caption: str, alt: str, anchor: str = "") -> dict[str, str]:
    """The figure by MIME type, for links to `anchor`. The PNG is for notebook viewers that do not trust HTML."""
    narrow = _stacked(figure)
    engine = figure.get_layout_engine()
    _lay_out(figure)
    picture = f'<img src="{_uri(figure)}" alt="{escape(alt)}" style="max-width:100%">'
    shown = {"text/plain": alt}
    if not lacks_glyphs(figure):
        shown["image/png"] = base64.b64encode(figure._repr_png_()).decode()
    figure.set_layout_engine(engine)

    # A figure that cannot be read at a phone's width keeps its size there, and scrolls.
    warnings.filterwarnings("ignore", "constrained_layout not applied")  # `styled` undoes this
    if _is_legible(_lay_out(narrow)):
        picture = f'<picture><source media="(max-width: 540px)" srcset="{_uri(narrow)}">{picture}</picture>'
    data = f' data-explorable="{escape(figure.explorable)}"' if figure.explorable else ""
    target = f' id="{escape(anchor)}"' if anchor else ""
    shown["text/html"] = (
        f'<figure class="xd-figure mathjax_ignore tex2jax_ignore"{target}{data}>'
        f'<div class="xd-picture">{picture}</div>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
    return shown


def _uri(figure: Plot) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg(figure).encode()).decode()}"


def _lay_out(figure: Plot) -> Plot:
    """Fix the layout, which is the dear part of drawing, so that no format works it out again."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure._layout_engine = None  # type: ignore[attr-defined]  # the public way leaves a stand-in, and savefig then draws twice
    return figure


def _stacked(wide: Plot) -> Plot:
    """A copy that is as wide as a phone, with its panels in one column."""
    figure = copy.deepcopy(wide)
    height = wide.get_figheight() + 0.2
    if wide.columns > 1:
        count = len(wide.panels)
        height = 0.92 * (height - 0.5) * count / math.ceil(count / wide.columns) + 0.5
        grid = figure.add_gridspec(count, 1)
        for i, ax in enumerate(figure.panels):
            ax.set_subplotspec(grid[i])
            ax.set_ylabel(ax.get_ylabel() or wide.panels[0].get_ylabel())
            ax.tick_params(labelleft=True, labelbottom=True)
    figure.columns = 1
    figure.set_size_inches(PHONE_WIDTH, height)
    figure.fit_text()
    return figure


def _is_legible(figure: Plot) -> bool:
    """Whether every panel has room, and no label runs off the figure or into its neighbour."""
    for ax in figure.panels:
        ax.apply_aspect()  # as drawing will
        low, high = ax.get_xlim()
        ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
        texts = [*ax.texts, *ticks, ax.title, ax.xaxis.label]
        boxes = [
            text.get_window_extent().padded(-1)
            for text in texts
            if text.get_text() and not text.get_rotation()
        ]
        if (
            ax.get_position().width < 0.3
            or any(box.x0 < -2 or box.x1 > figure.bbox.x1 + 2 for box in boxes)
            or any(a.overlaps(b) for a, b in combinations(boxes, 2))
        ):
            return False
    return True
