"""The tables and figures of the LQPAT paper, on any data sets.

Chakraborty, Singh and Chakraborty, "Local Quadruple Pattern: A Novel Descriptor for Facial Image
Recognition and Retrieval". Each whole photo gives one histogram, compared by chi-square distance.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from asc_index.descriptors import code_images, find_descriptor, histograms
from asc_index.descriptors.distance import distance_rows
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.rankings import FOLDS, Rankings, order_by_score
from asc_index.evaluation.report import METHOD, Report
from asc_index.evaluation.results import add_splits
from asc_index.imaging import read_picture, to_grey
from asc_index.machine import in_threads
from asc_index.progress import Progress, counted
from asc_index.tables import normalise_name

PAPERS_DESCRIPTORS = ("cslbp", "csltp", "ldgp", "lbp", "slbp", "ldp", "lvp", "lqpat")
# The paper's own, from its section 3.1, on Caltech Faces.
_ENTROPIES = {"cslbp": 2.75, "csltp": 1.77, "ldp": 5.97, "lvp": 6.67, "lbp": 3.87}
_ENTROPIES |= {"slbp": 3.60, "lqpat": 7.21}
_DEPTHS = range(1, 11)


class DescriptorResult(NamedTuple):
    entropy: float  # of the feature images, in bits, averaged over them and over the photos
    rankings: Rankings  # with every photo as a query


def compare_descriptors(
    dataset: Dataset,
    names: Sequence[str],
    size: int | None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, DescriptorResult]:
    """Rank each photo against all others, for each descriptor.

    Photos are resized to `size` pixels square, or left as they are for None. `progress` counts
    photos, and then descriptors.
    """
    queries = dataset.queries()

    def describe(path: Path) -> list[tuple[np.ndarray, np.floating]]:
        grey = to_grey(read_picture(path))
        _require_window(str(path), grey.shape[1], grey.shape[0], names)
        if size is not None:
            grey = np.asarray(Image.fromarray(grey).resize((size, size), Image.Resampling.BICUBIC))
        return [
            (histograms(grey, name), np.mean(list(map(entropy, code_images(grey, name)))))
            for name in names
        ]

    def judge(described: Sequence[tuple[np.ndarray, np.floating]]) -> DescriptorResult:
        counts, bits = map(np.array, zip(*described, strict=True))
        features = counts / counts.sum(axis=1, keepdims=True)  # photos may differ in size
        random = np.random.default_rng(seed)
        orders = (
            order_by_score(-row, random) for row in distance_rows(features[queries], features)
        )
        rankings = Rankings.collect(dataset.people, queries, orders, seed=seed)
        return DescriptorResult(float(bits.mean()), rankings)

    photos = counted(in_threads(describe, dataset.paths, workers), progress, len(dataset.names))
    results = counted(in_threads(judge, zip(*photos, strict=True), workers), progress, len(names))
    return dict(zip(names, results, strict=True))


def entropy(codes: np.ndarray) -> float:
    """Shannon's entropy, in bits, of the values of a feature image."""
    counts = np.bincount(codes.ravel())
    shares = counts[counts > 0] / codes.size
    return float(np.sum(shares * np.log2(1 / shares)))


def _require_window(what: str, width: int, height: int, names: Sequence[str]) -> None:
    for name in names:
        if min(width, height) < (side := find_descriptor(name).window()):
            raise InputError(
                f"{what}: {width} x {height} pixels is smaller than {name.upper()}'s window "
                f"of {side} x {side}"
            )


def reproduce_lqpat(
    datasets: Sequence[Dataset],
    *,
    size: int | None = 64,
    min_photos: int = 2,
    descriptors: Sequence[str] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Table 1, the entropies and Figures 5 to 10, on the people with `min_photos` or more."""
    names = list(dict.fromkeys(find_descriptor(n).name for n in descriptors or PAPERS_DESCRIPTORS))
    if size is not None:
        if size > 4096:
            raise InputError(f"the size may be 4096 at most, not {size}")
        _require_window("the size", size, size, names)
    kept = [dataset.subset(dataset.queries(min_photos)) for dataset in datasets]
    for dataset in kept:
        if len(set(dataset.people)) < 2:
            raise InputError(f"{dataset.folder}: only one person has {min_photos} photos or more")
    results = [compare_descriptors(each, names, size, seed, workers, progress) for each in kept]
    titles = _distinct_titles(datasets)
    report = Report(f"LQPAT and its baselines on {', '.join(titles)}")
    sized = f"resized to {size} x {size} pixels" if size else "at its own size"
    report.text(
        f"Each whole photo, in grey and {sized}, gives one histogram. Every photo is a query, "
        f"and the others are ranked by chi-square distance. {METHOD} The seed is {seed}. "
        "The paper used Caltech Faces, CASIA-FaceV5, Color FERET and LFW and does not say how it "
        "prepared them, so compare the order of the descriptors with its own, not the values."
    )
    _add_lengths_and_entropies(report, names, dict(zip(titles, results, strict=True)))
    for title, whole, dataset, result in zip(titles, datasets, kept, results, strict=True):
        report.heading(
            f"{title}: {len(dataset.names):,} photos, {len(set(dataset.people)):,} people"
        )
        for note in (*whole.notes, *whole.too_few_note(min_photos, "are left out")):
            report.note(f"{title}: {note}")
        _add_figures(report, title, {name.upper(): each.rankings for name, each in result.items()})
    return report


def _distinct_titles(datasets: Sequence[Dataset]) -> list[str]:
    """Folder names that can be part of a file's name."""
    names = [normalise_name(dataset.folder.name)[:40] or "photos" for dataset in datasets]
    return names if len(set(names)) == len(names) else [f"{n}_{i}" for i, n in enumerate(names, 1)]


def _add_lengths_and_entropies(
    report: Report, names: Sequence[str], results: dict[str, dict[str, DescriptorResult]]
) -> None:
    report.heading("The descriptors")
    lengths = [[n.upper(), find_descriptor(n).bits, find_descriptor(n).bins] for n in names]
    report.table("table1", "Table 1: lengths", ["Descriptor", "Bits", "Bins"], lengths)
    bits = [
        [name.upper(), *(each[name].entropy for each in results.values()), _ENTROPIES.get(name)]
        for name in names
    ]
    header = ["Descriptor", *results, "The paper, on Caltech"]
    report.table("entropy", "Mean entropy of the feature images, in bits", header, bits)


def _add_figures(report: Report, title: str, runs: dict[str, Rankings]) -> None:
    header = ["Descriptor", "mAP", "ARP@10", "ANMRR", "40% probes", "Leave one out"]
    rows = [
        [n, r.map(), r.arp(10), r.anmrr(), r.split_rate(0.4), r.recognition_rate()]
        for n, r in runs.items()
    ]
    if ours := runs.get("LQPAT"):
        header.append("LQPAT's lead there")
        for row, run in zip(rows, runs.values(), strict=True):
            lead = ours.estimate(ours.matches(1).astype(int) - run.matches(1))
            row.append(None if run is ours else lead)
    report.table(f"{title}-summary", f"Retrieval and recognition on {title}, %", header, rows)

    def curves(name: str, caption: str, x_label: str, y_label: str) -> None:
        series = {n: [getattr(run, name)(k) for k in _DEPTHS] for n, run in runs.items()}
        report.lines(f"{title}-{name}", caption, _DEPTHS, series, x_label, y_label)

    curves("arp", "Figures 5 to 8 (a): ARP", "Photos retrieved", "ARP, %")
    curves("arr", "Figures 5 to 8 (b): ARR", "Photos retrieved", "ARR, %")
    bars = {name: run.anmrr() for name, run in runs.items()}
    report.bars(f"{title}-anmrr", "Figures 5 to 8 (c): ANMRR; lower is better", bars, "ANMRR, %")
    curves("cmc", "Figure 9: cumulative match", "Rank", "Recognition rate, %")
    caption = f"Figure 10: recognition over {FOLDS} random splits"
    add_splits(report, f"{title}-splits", caption, runs)
