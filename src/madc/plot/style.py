"""What all figures share: axes, colours, and users' labels shown as they are."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import get_font_names

from madc.arrays import Array
from madc.errors import printable
from madc.rules.rule import NOGO

Arguments = ParamSpec("Arguments")
GREY = "#6b6b6b"
# Okabe and Ito's colours, then two of Tol's. Markers tell apart the alternatives that must share one.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255")
_MARKERS = "osDPX*hp<>"
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Hiragino Sans",
    "Arial Unicode MS",
)


def colour(k: int) -> str:
    return _COLOURS[k % len(_COLOURS)]


def look(k: int, name: str = "") -> dict[str, Any]:
    """The colour and marker of alternative or response k."""
    return (
        {"color": GREY, "marker": "x"} if name == NOGO else {"color": colour(k), "marker": _MARKERS[k % len(_MARKERS)]}
    )


def text(label: object, width: int = 24, lines: int = 3) -> str:
    """A label that is wrapped to fit, and never read as mathematics."""
    wrapped = textwrap.wrap(printable(str(label)), width)
    # Either end of a long label may be what tells it from the others.
    if len(wrapped) > lines:
        rest = " ".join(wrapped[lines - 1 :])
        wrapped = [*wrapped[: lines - 1], f"{rest[: width // 2]}…{rest[-width // 2 :]}"]
    return "\n".join(wrapped).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Any], labels: Iterable[object], title: str | None = None) -> None:
    """Beside the axes, where it can hide no data."""
    names = [
        text(label, 18, 3 if len(handles) < 6 else 2).replace("_", " _", str(label).startswith("_")) for label in labels
    ]
    settings: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "frameon": False,
        "fontsize": "small",
        "title_fontsize": "small",
    }
    ax.legend(handles, names, title=title, ncols=1 + (len(names) - 1) // 12, alignment="left", **settings)


def clipped(values: Array, among: Array) -> tuple[Array, tuple[float, float]]:
    """With infinities moved to just past the finite range of `among`; and that range."""
    finite = among[np.isfinite(among)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    margin = 0.12 * (high - low or 1)
    return np.clip(values, low - margin, high + margin), (low - margin, high + margin)


def points(ax: Any, x: Array, values: Array, among: Array, *, across: bool = False, **style: Any) -> Any:
    """Estimates with any limits, as rows of `values`. Whatever is infinite is a hollow arrowhead at the edge."""
    shown, turn = clipped(values, among)[0], slice(None, None, -1 if across else 1)
    if len(values) == 3:
        (ax.hlines if across else ax.vlines)(x, shown[1], shown[2], color=style["color"], linewidth=1.2)
    for sign, marker in zip((-1, 1), "<>" if across else "v^", strict=True):
        at = (values == sign * np.inf).any(0)
        edge = (shown.max if sign > 0 else shown.min)(0, where=~np.isnan(shown), initial=-sign * np.inf)
        ax.plot(
            *(x[at], edge[at])[turn],
            **style | {"marker": marker, "linestyle": "none", "markerfacecolor": "white"},
        )
    return ax.plot(*(x, np.where(np.isfinite(values[0]), values[0], np.nan))[turn], **{"linestyle": "none"} | style)[0]


def note_infinities(ax: Axes, values: Array) -> None:
    notes = ["hollow arrowheads are infinite"] * bool(np.isinf(values).any()) + [
        "undetermined values are not shown"
    ] * bool(np.isnan(values).any())
    ax.set_title("; ".join(notes), loc="left", fontsize="x-small", color=GREY)


@cache
def _fallback_fonts() -> list[str]:
    return [name for name in _WIDE_FONTS if name in get_font_names()][:2]


def figure(draw: Callable[Arguments, Axes]) -> Callable[Arguments, Axes]:
    """Give a drawing function axes if it has none, and fonts for any script."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **options: Arguments.kwargs) -> Axes:
        with matplotlib.rc_context({"font.family": [*matplotlib.rcParams["font.family"], *_fallback_fonts()]}):
            if options.get("ax") is None:
                from matplotlib import pyplot

                options["ax"] = pyplot.subplots(figsize=(6, 4), layout="constrained")[1]
            ax = draw(*arguments, **options)
            ax.spines[["top", "right"]].set_visible(False)
            for label in (
                ax.title,
                ax.xaxis.label,
                ax.yaxis.label,
                *ax.get_xticklabels(),
                *ax.get_yticklabels(),
            ):
                label.set_fontfamily(matplotlib.rcParams["font.family"])
        return ax

    return drawn
