"""One self-contained HTML page, with the numbers of each table and chart as CSV beside it."""

import base64
import io
import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from asc_index.evaluation.intervals import Estimate
from asc_index.evaluation.plots import Values, bar_chart, line_chart
from asc_index.tables import write_csv

PAGE_NAME = "report.html"
METHOD = (
    "Figures are percentages. Brackets hold 95% confidence intervals, from resampling people. "
    "A query's own photo is left out. Ties are broken at random, never by name or order."
)

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ddd }
p { max-width: 48rem }
figure { margin: 1rem 0; overflow-x: auto }
figure.chart { display: inline-block; vertical-align: top; width: min(100%, 35rem) }
figcaption { font-weight: 600; margin-bottom: .3rem }
figcaption a { font-weight: 400; font-size: .8rem; margin-left: .5rem; color: #0060a0 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e4e4e4; text-align: left }
th { border-bottom-color: #888 }
.number { text-align: right }
td.number { white-space: nowrap }
"""


@dataclass(frozen=True)
class Numbers:
    """A table. Cells are text, numbers, None or estimates, which are shown as percentages."""

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def shown_rows(self) -> list[list[object]]:
        """Each cell as a reader sees it."""
        return [[_shown(cell) for cell in row] for row in self.rows]

    def flat(self) -> tuple[list[str], list[list[object]]]:
        """The header and rows at full precision, with three columns for a column of estimates."""
        header: list[str] = []
        rows: list[list[object]] = [[] for _ in self.rows]
        for place, title in enumerate(self.header):
            cells = [_in_percent(row[place]) for row in self.rows]
            ends = ("low", "high") if any(isinstance(cell, Estimate) for cell in cells) else ()
            header += [title, *(f"{title} {end}" for end in ends)]
            for row, cell in zip(rows, cells, strict=True):
                row += cell if isinstance(cell, Estimate) else [cell, *(None for _ in ends)]
        return header, rows


class _Chart(NamedTuple):
    name: str
    title: str
    draw: Callable[[], bytes]  # as SVG

    def html(self) -> str:
        picture = _image(self.title, "svg+xml", self.draw())
        return f'<figure class="chart">{_caption(self.title, self.name)}{picture}</figure>'


@dataclass
class Report:
    """Built from top to bottom. Each `name` gives report-NAME.csv; all text is escaped."""

    title: str
    tables: list[Numbers] = field(default_factory=list)  # those that the page prints
    data: list[Numbers] = field(default_factory=list)  # those too, and what lies behind charts
    notes: list[str] = field(default_factory=list)
    _parts: list[str | _Chart] = field(default_factory=list, repr=False)  # HTML, or drawn later

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def note(self, *texts: str) -> None:
        """Paragraphs that a command should also say, since they bear on the figures."""
        self.notes += texts
        for text in texts:
            self.text(text)

    def attach(self, name: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """Numbers for a CSV file alone."""
        self.data.append(Numbers(name, name, header, rows))

    def table(
        self, name: str, title: str, header: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        table = Numbers(name, title, header, rows)
        self.tables.append(table)
        self.data.append(table)
        self._parts.append(f"<figure>{_caption(title, name)}{_html_table(table)}</figure>")

    def lines(
        self,
        name: str,
        title: str,
        xs: Sequence[float],
        series: Mapping[str, Values],
        x_label: str,
        y_label: str,
        log_x: bool = False,
    ) -> None:
        """A line chart of several series over the same `xs`."""
        self.attach(name, [x_label, *series], list(zip(xs, *series.values(), strict=True)))
        drawn = {label: [_in_percent(y) for y in ys] for label, ys in series.items()}
        self._parts.append(
            _Chart(name, title, lambda: line_chart(xs, drawn, x_label, y_label, log_x))
        )

    def bars(
        self, name: str, title: str, bars: Mapping[str, float | Estimate | None], value_label: str
    ) -> None:
        self.attach(name, ["name", value_label], list(bars.items()))
        drawn = {label: _in_percent(value) for label, value in bars.items()}
        self._parts.append(_Chart(name, title, lambda: bar_chart(drawn, value_label)))

    def picture(self, title: str, picture: Image.Image) -> None:
        file = io.BytesIO()
        picture.convert("RGB").save(file, "JPEG", quality=88, subsampling=0)
        image = _image(title, "jpeg", file.getvalue())
        self._parts.append(f"<figure><figcaption>{escape(title)}</figcaption>{image}</figure>")

    def thumbnails(self) -> str:
        """The charts side by side, for a notebook."""
        charts = (part for part in self._parts if isinstance(part, _Chart))
        return "".join(
            f'<div style="display:inline-block;width:400px">{escape(chart.title)}<br>'
            f"{_image(chart.title, 'svg+xml', chart.draw())}</div>"
            for chart in charts
        )

    def to_dict(self) -> dict[str, Any]:
        """All the numbers, fit for JSON: a list of rows under each name."""
        result: dict[str, Any] = {"notes": self.notes}
        for table in self.data:
            header, rows = table.flat()
            result[table.name] = [dict(zip(header, map(_plain, r), strict=True)) for r in rows]
        return result

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write the page and its CSV files, replacing those of the same names. Returns the page."""
        body = "\n".join(part if isinstance(part, str) else part.html() for part in self._parts)
        page = (
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self.title)}</title><style>{_STYLE}</style>\n"
            f"<h1>{escape(self.title)}</h1>\n{body}\n</html>\n"
        )
        os.makedirs(folder, exist_ok=True)
        for table in self.data:
            write_csv(Path(folder, _csv_name(table.name)), *table.flat())
        path = Path(folder, PAGE_NAME)
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
        return path


def _in_percent(cell: Any) -> Any:
    if isinstance(cell, Estimate):
        return Estimate(*(None if x is None else 100 * x for x in cell))  # type: ignore[arg-type]
    return cell


def _plain(cell: object) -> object:
    if isinstance(cell, numbers.Integral):
        return int(cell)
    if isinstance(cell, numbers.Real):
        return float(cell) if math.isfinite(cell) else None
    return cell


def _shown(cell: object) -> str:
    if isinstance(cell, Estimate):
        return cell.percent()
    cell = _plain(cell)
    if isinstance(cell, float):
        return f"{cell:.2g}" if 0 < abs(cell) < 0.01 else f"{cell:.2f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _html_table(table: Numbers) -> str:
    kinds = [
        "" if any(isinstance(row[place], str) for row in table.rows) else ' class="number"'
        for place in range(len(table.header))
    ]

    def line(tag: str, cells: Sequence[object]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{k}>{escape(str(c))}</{tag}>" for k, c in pairs) + "</tr>"

    body = "\n".join(line("td", row) for row in table.shown_rows())
    return f"<table>{line('th', table.header)}\n{body}</table>"


def _csv_name(name: str) -> str:
    return f"report-{name}.csv"  # never that of an input, such as attributes.csv


def _caption(title: str, name: str) -> str:
    return f'<figcaption>{escape(title)}<a href="{escape(_csv_name(name))}">CSV</a></figcaption>'


def _image(title: str, kind: str, data: bytes) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img alt="{escape(title)}" src="{address}">'
