"""The look of every figure: sizes, colours, marks, and text that fits and is never taken for maths."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import cycle
from typing import Any, ParamSpec

import seaborn as sns
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from xdrift.explain.controls import CONTROLS
from xdrift.explain.excess import OUTCOME_WORDS

Arguments = ParamSpec("Arguments")
Look = dict[str, Any]
"""Keywords of matplotlib's ``plot``. Whatever is drawn with a ``label`` goes into the legend."""
Looks = dict[Any, Look]

WIDTH = 6.8
MOST = 8
"""The most series, steps or names that a reader can tell apart."""
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, _, SKY = sns.color_palette("colorblind").as_hex()
INK = "#333333"
FIXED = {
    name: colour
    for colour, names in {
        BLUE: ["static", "ExIFFI", "transferred", "training", "keep", "BallAcceleration"],
        RED: ["cumulative", "retrained on all rows", "baseline", "whole gap"],
        GREEN: ["window only", "retrained on the latest rows alone", "fresh", "PlayerSpeed"],
        PURPLE: ["steady", "extend", "beyond the seed"],
        ORANGE: ["SHAP", "TreeSHAP", "false alarms", "accelerate"],
        SKY: ["count-normalised ExIFFI"],
        GREY: [*CONTROLS, "random", "chance", "from a new seed", "no change", "never"],
        INK: ["greedy search", "mean, with 95% interval"],
    }.items()
    for name in names
}
VERDICTS: Looks = {
    "yes": {"color": BLUE, "marker": "o"},
    "no": {"color": RED, "marker": "s"},
    "unclear": {"color": "#666666", "marker": "D", "mfc": "white"},
    "wandering": {"color": ORANGE, "marker": "^"},
}
"""The mark of each verdict, and of one that was withheld because the table was wandering."""
DID_THEY_CHANGE = "Did the explanations change beyond chance?"
BAND: Look = {"color": GREY, "alpha": 0.25, "lw": 0, "zorder": 0}
RULE: Look = {"color": "#dddddd", "lw": 0.6, "zorder": 0}
RING: Look = {"color": INK, "marker": "o", "mfc": "none", "ms": 13, "ls": ""}
_FALLBACK_FONTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS", "WenQuanYi Zen Hei"}
_RC = sns.axes_style("ticks") | {
    "font.family": ["DejaVu Sans", *sorted(_FALLBACK_FONTS.intersection(font_manager.get_font_names()))],
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titley": 1,  # or else every drawing would search for a title's place
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.04,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "savefig.facecolor": "white",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
    "svg.fonttype": "none",  # the reader's browser has fonts for scripts that matplotlib's lack
    "svg.hashsalt": "xdrift",
}
_FORMATS: Looks = {
    "png": {"dpi": 130},
    "svg": {"dpi": 200, "metadata": {"Date": None, "Creator": None}},
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
}


@contextmanager
def styled() -> Iterator[None]:
    """The style, as a context or a decorator; the user's own settings are left alone."""
    with rc_context(_RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class Plot(Figure):
    """A figure that a notebook can show without pyplot. Its white ground reads in either theme."""

    panels: list[Axes]
    """Its axes, without any colour bar."""
    columns: int
    question = ""
    """What the legend's marks answer."""
    explorable = ""
    """As JSON, what the page's script needs to put a figure that the reader can work in this one's place."""

    def fit_text(self) -> None:
        """Wrap each title and label to the room that it has, and put one legend above the panels."""
        # Widths are in characters.
        ticks = max((len(tick.get_text()) for tick in self.panels[0].get_yticklabels()), default=0)
        room = (12 * self.get_figwidth() - ticks) / self.columns
        entries: dict[str, Any] = {}
        for ax in self.panels:
            for text, width in ((ax.title, room), (ax.xaxis.label, room), (ax.yaxis.label, 28)):
                text.set_text(wrapped(text.get_text(), width))
            entries |= {label: handle for handle, label in zip(*ax.get_legend_handles_labels())}

        names = list(entries)
        if len(names) > MOST:  # a long series is told by its first two and its last
            del names[2:-1]
        self.legends.clear()
        if names:
            labels = [short(name.removeprefix(" "), 40) for name in names]
            widths = [len(label) + 6 for label in labels]
            line = 13 * self.get_figwidth()
            self.legend(
                [entries[name] for name in names],
                labels,
                title=wrapped(self.question, 0.85 * line),
                loc="outside upper center",
                ncols=len(names) if sum(widths) <= line else int(line / max(widths)),
            )

    @styled()
    def saved_as(self, kind: str) -> bytes:
        """The content of a png, svg or pdf file, which is the same from run to run."""
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, **_FORMATS[kind])
        return buffer.getvalue()

    def svg(self) -> str:
        """An SVG document. The browser sets its text, so names in any script display."""
        document = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "", self.saved_as("svg").decode())  # not in XML
        return document.replace("'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif")

    def lacks_glyphs(self) -> bool:
        """Whether it has a character that matplotlib's own font would draw as a box."""
        known = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
        letters = "".join(map(Text.get_text, self.findobj(Text)))
        return not all(each.isascii() or known.get_char_index(ord(each)) for each in letters)

    def _repr_svg_(self) -> str | None:
        return self.svg() if self.lacks_glyphs() else None

    def _repr_png_(self) -> bytes:
        return self.saved_as("png")


def finished(draw: Callable[Arguments, Plot]) -> Callable[Arguments, Plot]:
    """Decorates every plot: it is drawn in the style, and then gets its legend and has its text fitted."""

    @wraps(draw)
    @styled()
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plot:
        figure = draw(*args, **kwargs)
        figure.fit_text()
        return figure

    return wrapper


def panels(count: int, height: float, columns: int = 2, **sharing: Any) -> tuple[Plot, list[Axes]]:
    """A figure with `count` axes in rows of `columns`, each row `height` inches high."""
    rows = math.ceil(count / columns)
    figure = Plot(figsize=(WIDTH, rows * height + 0.3), layout="constrained")
    figure.columns = min(columns, count)
    for spare in figure.subplots(rows, figure.columns, squeeze=False, **sharing).flat[count:]:
        spare.remove()
    figure.panels = figure.axes
    return figure, figure.panels


def series(names: Iterable[Any]) -> Looks:
    """Each name's colour and label. A model or method keeps its colour throughout; windows run from light to dark."""
    names = list(dict.fromkeys(names))
    # Models of one window each are told apart by colour while the palette lasts.
    window = r"W?\d+( only)?" if len(names) > MOST else r"W?\d+"
    in_time = [name for name in names if re.fullmatch(window, str(name))]
    colours = {name: FIXED[name] for name in names if name in FIXED}
    colours.update(zip(in_time, sns.color_palette("flare", len(in_time))))
    free = [
        each for each in (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, BROWN, PINK) if each not in colours.values()
    ]
    # By name, so that the same features have the same colours in any order.
    colours.update(zip(sorted(names - colours.keys(), key=str), cycle(free)))
    # Without the space, matplotlib would leave a name such as `_id` out of the legend.
    return {name: {"color": colours[name], "label": f" {name}"} for name in names}


def marks(names: Iterable[str], words: Mapping[str, str] = OUTCOME_WORDS, looks: Looks = VERDICTS) -> Looks:
    """The look of each verdict among `names`, in a fixed order. The legend calls them by `words`."""
    present = sorted(set(names), key=list(looks).index)
    return {name: looks[name] | {"label": words.get(name, name)} for name in present}


def scale(axis: Any, reference: float | None = None, margin: float = 0, percent: bool = False) -> None:
    """Dress an axis of estimates: a dashed line at `reference`, a band of `margin` round it, and percentages."""
    ax = axis.axes
    line, band = (ax.axhline, ax.axhspan) if axis is ax.yaxis else (ax.axvline, ax.axvspan)
    if reference is not None:
        line(reference, color=GREY, lw=1, ls="--", zorder=0)
        if margin:
            band(reference - margin, reference + margin, label="too small to matter", **BAND)
    if percent:
        axis.set_major_formatter(lambda share, _: signed(f"{round(100 * share, 6) + 0:g}%"))


def name_ticks(axis: Any, names: Any, most: int = 1000, offset: float = 0, **text: Any) -> None:
    """Name the positions 0, 1, ..., leaving some out if there are more than `most`."""
    positions = range(0, len(names), math.ceil(len(names) / most))
    axis.set_ticks([i + offset for i in positions], [short(names[i]) for i in positions], **text)


def unframe(ax: Axes) -> None:
    """Take the spines and the tick marks off axes that are read like a table."""
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def footnote(figure: Figure, words: str) -> None:
    """A line of small print under the panels, which goes wherever the figure goes."""
    lines = f"{figure.get_supxlabel()}\n{wrapped(words, 60)}"
    figure.supxlabel(lines.strip(), size=8, color=INK, parse_math=False)


def short(name: object, width: int = 26) -> str:
    """A name that fits a tick or a legend."""
    text = str(name)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def wrapped(text: str, width: float) -> str:
    """A label on as many lines as it needs. It can be wrapped again to another width."""
    return textwrap.fill(text, int(width), break_on_hyphens=False)


def signed(number: str) -> str:
    """A number with a true minus sign."""
    return number.replace("-", "−")
