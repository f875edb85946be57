"""Several methods on the same queries, and how far each lies from the first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asc_index import display
from asc_index.evaluation.intervals import Estimate, Ratio
from asc_index.evaluation.rankings import Rankings
from asc_index.evaluation.report import Report
from asc_index.evaluation.results import Measured, estimates, map_ratio


@dataclass(frozen=True, eq=False, repr=False)
class PairedEvaluation:
    runs: Mapping[str, Measured]  # by preset
    own: Mapping[str, Rankings]  # by file of vectors, of which only the ranking is judged
    seed: int = 0

    @property
    def notes(self) -> tuple[str, ...]:
        """One that holds for every run is given once; any other names its run."""
        runs = self.runs.values()
        notes = (
            note if all(note in each.notes for each in runs) else f"{name}: {note}"
            for name, run in self.runs.items()
            for note in run.notes
        )
        return tuple(dict.fromkeys(notes))

    @cached_property
    def _ratios(self) -> dict[str, Mapping[str, Ratio]]:
        own = {name: {"map": map_ratio(rankings)} for name, rankings in self.own.items()}
        return {name: run.ratios for name, run in self.runs.items()} | own

    @cached_property
    def differences(self) -> dict[str, dict[str, Estimate]]:
        """For each later method: its figures less the first one's, with paired intervals."""
        (_, first), *others = self._ratios.items()
        return {
            name: {
                key: ratios[key].estimate(self.seed, first[key]) for key in ratios if key in first
            }
            for name, ratios in others
        }

    def to_dict(self) -> dict[str, Any]:
        runs = {name: run.to_dict() for name, run in self.runs.items()}
        runs |= {name: {"map": rankings.map().value} for name, rankings in self.own.items()}
        differences = {
            name: {key: estimate._asdict() for key, estimate in figures.items()}
            for name, figures in self.differences.items()
        }
        return {"baseline": next(iter(runs)), "runs": runs, "differences": differences}

    def __str__(self) -> str:
        headlines = (run.headline() for run in self.runs.values())
        return "\n".join([*headlines, display.text_table(self.summary())])

    def __repr__(self) -> str:
        return f"<PairedEvaluation of {', '.join(self._ratios)}>"

    def _repr_html_(self) -> str:
        return display.html_table("In %, with 95% intervals", self.summary())

    def summary(self) -> list[dict[str, object]]:
        first, rows = next(iter(self.runs)), []
        for key, (title, _) in estimates(self._ratios[first], self.seed).items():
            row: dict[str, object] = {"Measure, % (95% interval)": title}
            for name, ratios in self._ratios.items():
                row[name] = ratios[key].estimate(self.seed).percent() if key in ratios else ""
            for name, figures in self.differences.items():
                row[f"{name} less {first}"] = figures[key].percent() if key in figures else ""
            rows.append(row)
        return rows

    def report(self) -> Report:
        rows = self.summary()
        report = Report(
            f"{', '.join(self._ratios)} on {next(iter(self.runs.values())).dataset.folder.name}"
        )
        report.text(
            "Each difference has a paired 95% interval: both methods are judged on one resample."
        )
        report.table("summary", "Summary", list(rows[0]), [list(row.values()) for row in rows])
        report.note(*self.notes)
        return report
