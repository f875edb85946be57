"""The figures of the MASCDL paper: its stages, sweeps, binning and ranked results."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from asc_index.collection.search.explain_pictures import explanation_sheet, stage_tiles
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.papers.mascdl_faces import BINNINGS
from asc_index.evaluation.papers.mascdl_lab import Experiment, Lab
from asc_index.evaluation.papers.mascdl_tables import TABLE_III, TABLE_IV
from asc_index.evaluation.report import Report
from asc_index.imaging.sheet import Tile, contact_sheet
from asc_index.pipeline import Pipeline
from asc_index.pipeline.paper_settings import PaperSettings

SIZES = (100, 200, 400, 800, 1600, 3200)
LAMBDAS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # the last shows where codes run empty
_CHOSEN_ATTRIBUTES = ("male", "smiling", "eyeglasses")
_SHOWN_QUERIES = 4
_SHOWN_HITS = 9
_RED = (220, 30, 30)


def add_stages(
    report: Report, pipeline: Pipeline, dataset: Dataset, experiment: Experiment
) -> None:
    report.heading("The stages")
    stages = stage_tiles(pipeline, dataset.paths[experiment.photos[experiment.query_faces[0]]])
    report.picture("Figures 2 to 6: from a photo to its codes", explanation_sheet(stages, []))


def add_threshold_sweeps(report: Report, labs: Mapping[str, Lab], paper: PaperSettings) -> None:
    *_, lab = labs.values()
    bits = len(paper.signature)
    report.heading("The threshold T")
    report.text(
        f"A face scores nothing if more than T of its {bits} signature bits differ from the "
        f"query's. (b) and (c) code by ASC-W. All use {len(lab.patches)} patches."
    )
    thresholds = sorted({bits, *(t for t in (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16) if t < bits)})
    panels = {
        ("a", "SC"): {name: (each, replace(paper, coder="sc")) for name, each in labs.items()}
    }
    for key, table in ((("b", "one attribute"), TABLE_III), (("c", "three attributes"), TABLE_IV)):
        panels[key] = {
            ", ".join(names): (lab, replace(paper, coder="asc-w", partition=names))
            for names in table
            if set(names) <= set(lab.experiment.names)
        }
    for (letter, subject), curves in panels.items():
        series = {
            name: [
                lab.experiment.judge(own.scores(replace(settings, threshold=t))).map().value * 100
                for t in thresholds
            ]
            for name, (own, settings) in curves.items()
        }
        title = f"Figure 9 ({letter}): {subject}"
        report.lines(f"figure9{letter}", title, thresholds, series, "T", "mAP, %")


def add_size_and_lambda_sweeps(report: Report, lab: Lab, paper: PaperSettings) -> None:
    report.heading("The dictionary's size and lambda")
    report.text(
        f"SC on {len(lab.patches)} patches. Each size K has dictionaries of its own. The sweep of "
        f"lambda codes with those learned at lambda {paper.lam:g}."
    )
    plain = replace(paper, coder="sc", threshold=None)
    lambdas = sorted({*LAMBDAS, paper.lam})
    sweeps: dict[str, dict[float, PaperSettings]] = {
        "K": {size: replace(plain, atoms=size) for size in SIZES},
        "lambda": {lam: replace(plain, lam=lam) for lam in lambdas},
    }
    for name, points in sweeps.items():
        series = {"SC": [lab.experiment.judge(lab.scores(each)).map() for each in points.values()]}
        report.lines(
            f"sweep-{name.lower()}", f"mAP by {name}", list(points), series, name, "mAP, %", True
        )


def add_binning(report: Report, lab: Lab) -> None:
    experiment = lab.experiment
    faces, asked = experiment.gallery.all, experiment.query_faces
    report.heading("Binning")
    report.text(
        "Gallery and queries are binned alike. A darkened query has a sixteenth of the light, with "
        "shot noise and read noise; it keeps the landmarks of its clean photo."
    )
    rows = []
    for mode in BINNINGS:
        gallery = lab.plain_codes([face.binned[mode] for face in faces])
        darkened = lab.plain_codes([faces[place].darkened[mode] for place in asked])
        overlaps = ((queries @ gallery.T).toarray() for queries in (gallery[asked], darkened))
        rows.append([mode, *(experiment.judge(each).map() for each in overlaps)])
    title = f"Binning: mAP of SC on {len(lab.patches)} patches, %"
    report.table("binning", title, ["Binning", "Queries as given", "Queries darkened"], rows)
    shown = faces[asked[0]]
    tiles = [Tile(shown.binned[mode], f"as given, {mode}") for mode in BINNINGS]
    tiles += [Tile(shown.darkened[mode], f"darkened, {mode}") for mode in BINNINGS]
    report.picture("Figures 8 and 10: an aligned face, binned", contact_sheet(tiles, len(BINNINGS)))


def add_ranked_results(report: Report, lab: Lab, paper: PaperSettings) -> None:
    experiment, full = lab.experiment, replace(paper, coder="mascdl")
    faces, people = experiment.gallery.all, experiment.people
    report.heading("Ranked results")
    report.text(
        "Each query is shown twice: preferring the attributes that the classifiers read in it, "
        "rightly or not, and then their opposites. Hits that show someone else are framed in red."
    )
    tiles, total = [], len(experiment.query_faces)
    for row in np.unique(np.arange(_SHOWN_QUERIES) * total // _SHOWN_QUERIES):
        place = experiment.query_faces[row]
        query, own = (
            faces[place],
            dict(zip(experiment.names, experiment.scores[place], strict=True)),
        )
        for side in (1, -1):
            prefer = {a: side * np.sign(own[a]) for a in _CHOSEN_ATTRIBUTES if own.get(a)}
            order = np.argsort(-lab.scores(full, prefer)[row], kind="stable")
            best = order[np.sort(np.unique(experiment.photos[order], return_index=True)[1])]
            hits = [
                faces[hit] for hit in best[: _SHOWN_HITS + 1] if faces[hit].photo != query.photo
            ]
            chosen = (f"{'not ' * int(weight < 0)}{name}" for name, weight in prefer.items())
            shown = [Tile(query.crop, "\n".join(chosen))]
            for rank, hit in enumerate(hits[:_SHOWN_HITS], 1):
                is_wrong = people[hit.photo] != people[query.photo]
                shown.append(Tile(hit.crop, str(rank), _RED if is_wrong else None))
            tiles += shown + [Tile(None)] * (1 + _SHOWN_HITS - len(shown))
    sheet = contact_sheet(tiles, 1 + _SHOWN_HITS, side=96)
    report.picture("Figure 11: the query, then MASCDL's first hits", sheet)
