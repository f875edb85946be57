"""The figures of the MASCDL paper: its stages, sweeps, binning and ranked results."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from asc_index.attributes.weights import attribute_scores
from asc_index.collection.search.explain_pictures import explanation_sheet, stage_tiles
from asc_index.evaluation.datasets import Dataset, spread_sample
from asc_index.evaluation.papers.mascdl_faces import Experiment
from asc_index.evaluation.papers.mascdl_tables import TABLE_III, TABLE_IV
from asc_index.evaluation.papers.mascdl_trials import Trials
from asc_index.evaluation.rankings import order_by_score
from asc_index.evaluation.report import Report
from asc_index.imaging.sheet import Tile, contact_sheet
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.pipeline.settings import BINNINGS

SIZES = (100, 200, 400, 800, 1600, 3200)
LAMBDAS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # the last shows where codes run empty
_CHOSEN_ATTRIBUTES = ("male", "smiling", "eyeglasses")
_SHOWN_QUERIES = 4
_SHOWN_HITS = 9
_RED = (220, 30, 30)


def add_stages(report: Report, dataset: Dataset, experiment: Experiment) -> None:
    report.heading("The stages")
    photo = experiment.photos[experiment.query_faces[0]]
    stages = stage_tiles(experiment.pipeline, dataset.paths[photo])
    report.picture("Figures 2 to 6: from a photo to its codes", explanation_sheet(stages, []))


def add_threshold_sweeps(
    report: Report, by_descriptor: Mapping[str, Trials], paper: PaperSettings
) -> None:
    *_, trials = by_descriptor.values()
    bits = len(paper.signature)
    report.heading("The threshold T")
    report.text(
        f"A face scores nothing if more than T of its {bits} signature bits differ from the "
        f"query's. (b) and (c) code by ASC-W. All use {len(trials.patches)} patches."
    )
    thresholds = sorted({bits, *(t for t in (0, 2, 3, 4, 5, 6, 8, 12) if t < bits)})
    panels = {
        ("a", "SC"): {
            name: (each, replace(paper, coder="sc")) for name, each in by_descriptor.items()
        }
    }
    for key, table in ((("b", "one attribute"), TABLE_III), (("c", "three attributes"), TABLE_IV)):
        panels[key] = {
            ", ".join(names): (trials, replace(paper, coder="asc-w", partition=names))
            for names in table
            if set(names) <= set(trials.experiment.names)
        }
    for (letter, subject), curves in panels.items():
        series = {
            name: [100 * own.run(replace(settings, threshold=t)).map().value for t in thresholds]
            for name, (own, settings) in curves.items()
        }
        title = f"Figure 9 ({letter}): {subject}"
        report.lines(f"figure9{letter}", title, thresholds, series, "T", "mAP, %")


def add_size_and_lambda_sweeps(report: Report, trials: Trials, paper: PaperSettings) -> None:
    report.heading("The dictionary's size and lambda")
    report.text(
        f"SC on {len(trials.patches)} patches. Each size K has its own dictionaries. The sweep of "
        f"lambda codes with those learned at lambda {paper.lam:g}."
    )
    plain = replace(paper, coder="sc", threshold=None)
    lambdas = sorted({*LAMBDAS, paper.lam})
    sweeps: dict[str, dict[float, PaperSettings]] = {
        "K": {size: replace(plain, atoms=size) for size in SIZES},
        "lambda": {lam: replace(plain, lam=lam) for lam in lambdas},
    }
    for name, points in sweeps.items():
        series = {"SC": [trials.run(each).map() for each in points.values()]}
        report.lines(
            f"sweep-{name.lower()}", f"mAP by {name}", list(points), series, name, "mAP, %", True
        )


def add_binning(report: Report, trials: Trials, paper: PaperSettings) -> None:
    report.heading("Binning")
    report.text(
        "Gallery and queries are binned alike. A darkened query has a sixteenth of the light, with "
        "shot noise and read noise; it keeps the landmarks of its clean photo."
    )
    run = partial(trials.run, replace(paper, coder="sc", threshold=None))
    rows = [[m, run(binning=m).map(), run(binning=m, darkened=True).map()] for m in BINNINGS]
    title = f"Binning: mAP of SC on {len(trials.patches)} patches, %"
    report.table("binning", title, ["Binning", "Queries as given", "Queries darkened"], rows)
    shown = trials.experiment.faces[trials.experiment.query_faces[0]]
    tiles = [Tile(shown.binned[mode], f"as given, {mode}") for mode in BINNINGS]
    tiles += [Tile(shown.darkened[mode], f"darkened, {mode}") for mode in BINNINGS]
    report.picture("Figures 8 and 10: an aligned face, binned", contact_sheet(tiles, len(BINNINGS)))


def add_ranked_results(report: Report, trials: Trials, paper: PaperSettings) -> None:
    experiment, full = trials.experiment, replace(paper, coder="mascdl")
    faces, people = experiment.faces, experiment.people
    report.heading("Ranked results")
    report.text(
        "Each query is shown twice: preferring the attributes that the classifiers read in it, "
        "rightly or not, and then their opposites. Hits that show someone else are framed in red."
    )
    tiles, random = [], np.random.default_rng(0)
    for place in spread_sample(experiment.query_faces.tolist(), _SHOWN_QUERIES):
        query = faces[place]
        own = dict(zip(experiment.names, attribute_scores(query.probabilities), strict=True))
        for side in (1, -1):
            prefer = {a: side * np.sign(own[a]) for a in _CHOSEN_ATTRIBUTES if own.get(a)}
            order = order_by_score(next(trials.scores(full, [place], prefer)), random)
            best = order[np.sort(np.unique(experiment.photos[order], return_index=True)[1])]
            hits = [faces[hit] for hit in best if faces[hit].photo != query.photo]
            chosen = (f"{'not ' * int(weight < 0)}{name}" for name, weight in prefer.items())
            shown = [Tile(query.crop, "\n".join(chosen))]
            for rank, hit in enumerate(hits[:_SHOWN_HITS], 1):
                is_wrong = people[hit.photo] != people[query.photo]
                shown.append(Tile(hit.crop, str(rank), _RED if is_wrong else None))
            tiles += shown + [Tile(None)] * (1 + _SHOWN_HITS - len(shown))
    sheet = contact_sheet(tiles, 1 + _SHOWN_HITS, side=96)
    report.picture("Figure 11: the query, then MASCDL's first hits", sheet)
