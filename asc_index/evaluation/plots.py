"""Charts as SVG. Nothing here touches matplotlib's global state for longer than a call."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from asc_index.evaluation.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Values = Sequence[float | Estimate | None]

# Told apart with any common colour blindness, the markers helping.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#882255", "#999933", "#d55e00", "#000000", "#888888"),
)
_MARKERS = "osv^D<>PX*"
_LONGEST_LABEL_BESIDE = 20  # letters; a wider legend would squeeze the plot
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "asc-index",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
}


@contextmanager
def _drawing(svg: io.BytesIO) -> Iterator["Axes"]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(6.4, 3.7), layout="constrained")
        yield figure.subplots()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))


def _columns(values: Values) -> list[list[float]]:
    """The values, their lower ends and their upper ends; NaN where there is none."""
    triples = (value if isinstance(value, Estimate) else (value, None, None) for value in values)
    return [[float("nan") if x is None else x for x in row] for row in zip(*triples, strict=True)]


def line_chart(
    xs: Sequence[float], series: Mapping[str, Values], x_label: str, y_label: str, log_x: bool
) -> bytes:
    """One line a series. Intervals are shaded where there are few enough lines to see them."""
    svg = io.BytesIO()
    with _drawing(svg) as axes:
        for place, (label, values) in enumerate(series.items()):
            colour, marker = _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]
            middle, low, high = _columns(values)
            axes.plot(xs, middle, color=colour, marker=marker, markersize=4, label=label)
            if len(series) <= 3:
                axes.fill_between(xs, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel=x_label, ylabel=y_label, xscale="log" if log_x else "linear")
        if len(xs) <= 12:
            axes.set_xticks(xs, [f"{x:g}" for x in xs])
        elif log_x:
            axes.xaxis.set_major_formatter("{x:g}")
        else:
            axes.locator_params(axis="x", integer=all(x == int(x) for x in xs))
        axes.minorticks_off()
        axes.grid()
        if len(series) > 1 and max(map(len, series)) > _LONGEST_LABEL_BESIDE:
            axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
        elif len(series) > 1:
            axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def bar_chart(bars: Mapping[str, float | Estimate | None], value_label: str) -> bytes:
    """One bar a name, from the top down, with its interval."""
    svg = io.BytesIO()
    with _drawing(svg) as axes:
        middle, low, high = _columns(list(bars.values()))
        axes.barh(range(len(bars)), middle, color="#7fb3d5", tick_label=list(bars))
        axes.hlines(range(len(bars)), low, high, color="#222222")
        axes.invert_yaxis()
        axes.set_xlabel(value_label)
        axes.grid(axis="x")
    return svg.getvalue()
