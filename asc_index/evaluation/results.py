"""What an evaluation found, as figures, as JSON and as a report."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from asc_index import display
from asc_index.errors import InputError
from asc_index.evaluation import matches
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.detection import LEAST_HEIGHT
from asc_index.evaluation.intervals import Estimate, Ratio
from asc_index.evaluation.rankings import FOLDS, PROBE_SHARES, Rankings
from asc_index.evaluation.report import METHOD, Report
from asc_index.evaluation.retrieval import Protocol
from asc_index.evaluation.trec import write_trec
from asc_index.pipeline import Settings
from asc_index.pipeline.preset import find_preset

_TITLES = {"map": "mAP", "faces_found": "Faces found"} | matches.TITLES
_DEPTHS = (1, 2, 3, 5, 10, 15, 20, 30, 50, 100)


@dataclass(frozen=True, eq=False, repr=False)
class Measured:
    """What all kinds of evaluation have."""

    dataset: Dataset
    settings: Settings
    faces: int
    notes: tuple[str, ...]

    @property
    def figures(self) -> dict[str, tuple[str, Estimate]]:
        """For each key of the JSON, a title and the figure."""
        raise NotImplementedError

    @property
    def ratios(self) -> Mapping[str, Ratio]:
        """The figures by which two methods can be compared in pairs."""
        raise NotImplementedError

    def headline(self) -> str:
        photos = len(self.dataset.names)
        return f"Preset {self.settings.preset}; photos: {photos:,}; faces: {self.faces:,}"

    def summary(self) -> list[dict[str, object]]:
        return [{"Measure": t, "% (95% interval)": e.percent()} for t, e in self.figures.values()]

    def __str__(self) -> str:
        return f"{self.headline()}\n{display.text_table(self.summary())}"

    def __repr__(self) -> str:
        title, figure = next(iter(self.figures.values()))
        return f"<{type(self).__name__}: {title} {figure.percent()}. {self.headline()}>"

    def _repr_html_(self) -> str:
        return display.html_table(self.headline(), self.summary())

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. Figures run from 0 to 1."""
        return {
            **{key: figure.value for key, (_, figure) in self.figures.items()},
            "photos": len(self.dataset.names),
            "faces": self.faces,
            "intervals": {key: list(figure[1:]) for key, (_, figure) in self.figures.items()},
            "preset": self.settings.preset,
            "settings": self.settings.to_dict(),
            "notes": list(self.notes),
        }

    def _report(self, kind: str, method: str) -> Report:
        report = Report(f"{kind} on {self.dataset.folder.name}")
        report.text(f"{self.headline()}. {method}")
        report.table("summary", "Summary", ["Measure", "%"], list(self.figures.values()))
        report.note(*self.notes)
        return report


@dataclass(frozen=True, eq=False, repr=False)
class DetectionEvaluation(Measured):
    """The faces found in photos whose faces are all marked."""

    counts: np.ndarray  # (photos, 3): the boxes that count, those found, and false faces
    seed: int = 0

    @property
    def faces_found(self) -> float:
        """The share of the boxes that count, from 0 to 1."""
        return self.figures["faces_found"][1].value

    @property
    def false_faces_a_photo(self) -> float:
        return float(self.counts[:, 2].mean())

    @cached_property
    def figures(self) -> dict[str, tuple[str, Estimate]]:
        return estimates(self.ratios, self.seed)

    @property
    def ratios(self) -> Mapping[str, Ratio]:
        boxes, found, _ = self.counts.T
        return {"faces_found": Ratio(found[boxes > 0], boxes[boxes > 0], np.flatnonzero(boxes))}

    def headline(self) -> str:
        return (
            f"{super().headline()}; boxes of {LEAST_HEIGHT} pixels or more: "
            f"{self.counts[:, 0].sum():,}; false faces a photo: {self.false_faces_a_photo:.2f}"
        )

    def to_dict(self) -> dict[str, Any]:
        totals = zip(("boxes", "found", "false_faces"), self.counts.sum(0).tolist(), strict=True)
        return super().to_dict() | dict(totals, false_faces_a_photo=self.false_faces_a_photo)

    def report(self) -> Report:
        """The page, which lists the photos with the most mistakes; `.write(folder)` saves it."""
        report = self._report("Detection", "The 95% interval comes from resampling photos.")
        header = ["Photo", "Boxes", "Found", "False faces"]
        rows = [[n, *row] for n, row in zip(self.dataset.names, self.counts.tolist(), strict=True)]
        report.attach("photos", header, rows)
        _add_hardest(report, header, rows, self.counts @ (-1, 1, -1))
        return report


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Measured):
    """`rankings` gives any figure at any depth; `figures` holds the usual ones."""

    protocol: Protocol
    rankings: Rankings
    by_attribute: Mapping[str, Rankings]  # of the queries with each filter
    of_profiles: Rankings | None  # in CFP
    has_whole_rankings: bool
    of_people: Mapping[str, Ratio]  # see `matches`

    @property
    def ratios(self) -> Mapping[str, Ratio]:
        return {"map": map_ratio(self.rankings), **self.of_people}

    @property
    def map(self) -> float:
        """Mean average precision, from 0 to 1."""
        return self.figures["map"][1].value

    @property
    def queries(self) -> int:
        return len(self.rankings.queries)

    @cached_property
    def figures(self) -> dict[str, tuple[str, Estimate]]:
        rankings = self.rankings
        figures = {
            "map": ("mAP", rankings.map()),
            **{f"precision_at_{k}": (f"P@{k}", rankings.precision(k)) for k in (5, 10)},
            "arp_at_10": ("ARP@10", rankings.arp(10)),
            "arr_at_10": ("ARR@10", rankings.arr(10)),
            "anmrr": ("ANMRR (lower is better)", rankings.anmrr()),
            "recognition_rate": ("Recognition rate, leave one out", rankings.recognition_rate()),
            "cmc_at_10": ("CMC at rank 10", rankings.cmc(10)),
        }
        if self.of_profiles:
            figures["profile_map"] = ("mAP of profiles", self.of_profiles.map())
        if self.by_attribute:
            pooled = Rankings.pool(list(self.by_attribute.values()))
            figures["attribute_map"] = ("Attribute mAP", pooled.map())
        return figures | estimates(self.of_people, self.protocol.seed)

    @property
    def _rules(self) -> dict[str, object]:
        return asdict(self.protocol) | {"layout": self.dataset.layout}

    def headline(self) -> str:
        people = len(set(self.rankings.people[self.rankings.queries]))
        return f"{super().headline()}; queries: {self.queries:,}, of {people:,} people"

    def _repr_html_(self) -> str:
        curves = Report("")
        self._add_curves(curves)
        return super()._repr_html_() + curves.thumbnails()

    def to_dict(self) -> dict[str, Any]:
        rates = ((share, self.rankings.split_rate(share)) for share in PROBE_SHARES)
        return super().to_dict() | {
            "queries": self.queries,
            "people": len(set(self.dataset.people)),
            "splits": {f"{share:g}": rate and rate._asdict() for share, rate in rates},
            "attributes": {
                name: {"queries": len(rankings.queries), "map": rankings.map().value}
                for name, rankings in self.by_attribute.items()
            },
            "protocol": self._rules,
        }

    def write_trec(self, folder: str | os.PathLike[str]) -> None:
        """Write run.txt and qrels.txt, from which trec_eval computes the same mAP and P@k."""
        if not self.has_whole_rankings:
            raise InputError("only the first places were kept: evaluate with whole_rankings=True")
        write_trec(folder, self.dataset, self.rankings)

    def report(self) -> Report:
        """The page with its plots; `.write(folder)` saves it."""
        report = self._report("Retrieval", METHOD)
        if self.by_attribute:
            rows = [[name, len(r.queries), r.map()] for name, r in self.by_attribute.items()]
            title = "The same person with an attribute"
            report.table("attributes", title, ["Filter", "Queries", "mAP"], rows)
        self._add_curves(report)
        self._add_queries(report)
        report.heading("Settings")
        settings = flat_settings(self.settings) | self._rules
        rows = [[name, "not set" if v is None else str(v)] for name, v in settings.items()]
        report.table("settings", "What was measured", ["Setting", "Value"], rows)
        return report

    def _add_curves(self, report: Report) -> None:
        report.heading("Curves")
        rankings = self.rankings
        depths = [k for k in _DEPTHS if k < len(self.dataset.names)]
        for name, title, measures in (
            ("precision", "Precision", {"P@k": rankings.precision, "ARP": rankings.arp}),
            ("recall", "Average retrieval rate", {"ARR": rankings.arr}),
            ("cmc", "Cumulative match", {"CMC": rankings.cmc}),
        ):
            series = {label: [measure(k) for k in depths] for label, measure in measures.items()}
            report.lines(name, title, depths, series, "Photos retrieved", "%", log_x=True)
        title = f"Recognition rate over {FOLDS} random splits"
        add_splits(report, "splits", title, {"Recognition rate": rankings})

    def _add_queries(self, report: Report) -> None:
        names, people = self.dataset.names, self.dataset.people
        rankings = self.rankings
        precisions = rankings.average_precisions()
        rows = [
            [names[query], people[query], len(ranks), _rank(ranks[0]), 100 * precision]
            for query, ranks, precision in zip(
                rankings.queries, rankings.ranks, precisions, strict=True
            )
        ]
        header = ["Query", "Person", "Relevant photos", "First at rank", "AP"]
        report.attach("queries", header, rows)
        report.heading("Queries")
        report.text("report-queries.csv lists them all.")
        _add_hardest(report, header, rows, precisions)


@dataclass(frozen=True, eq=False, repr=False)
class AlbumEvaluation(Measured):
    """Of albums whose faces are all labelled, each in an index of its own."""

    pooled: Mapping[str, Ratio]
    albums: int
    seed: int = 0

    @property
    def ratios(self) -> Mapping[str, Ratio]:
        return self.pooled

    @cached_property
    def figures(self) -> dict[str, tuple[str, Estimate]]:
        return estimates(self.pooled, self.seed)

    @property
    def queries(self) -> int:
        return len(self.pooled["map"].people)

    def headline(self) -> str:
        return f"{super().headline()}; albums: {self.albums:,}; queries: {self.queries:,}"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"albums": self.albums, "queries": self.queries}

    def report(self) -> Report:
        return self._report("People", "The 95% intervals come from resampling people.")


def estimates(ratios: Mapping[str, Ratio], seed: int) -> dict[str, tuple[str, Estimate]]:
    return {key: (_TITLES[key], ratio.estimate(seed)) for key, ratio in ratios.items()}


def map_ratio(rankings: Rankings) -> Ratio:
    people = rankings.people[rankings.queries]
    return Ratio(rankings.average_precisions(), np.ones(len(people)), people)


def add_splits(report: Report, name: str, title: str, runs: Mapping[str, Rankings]) -> None:
    """A chart of each run's recognition rate, by the share of probes."""
    series = {label: list(map(run.split_rate, PROBE_SHARES)) for label, run in runs.items()}
    shares = [round(100 * share) for share in PROBE_SHARES]
    report.lines(name, title, shares, series, "Probes, % of the photos", "Recognition rate, %")


def flat_settings(settings: Settings) -> dict[str, Any]:
    """The settings that bear on the preset, by name, the preset first."""
    values = settings.to_dict()
    paper = values.pop("paper")
    return values | paper if "paper" in find_preset(settings.preset).options else values


def _add_hardest(report: Report, header: list[str], rows: list[list], scores: np.ndarray) -> None:
    worst = np.argsort(scores, kind="stable")[:10]
    report.table("hardest", "The hardest", header, [rows[place] for place in worst])


def _rank(rank: float) -> int | None:
    return None if rank == float("inf") else int(rank)
