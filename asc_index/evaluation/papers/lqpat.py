"""The tables and figures of the LQPAT paper, on any data sets.

Chakraborty, Singh and Chakraborty, "Local Quadruple Pattern: A Novel Descriptor for Facial Image
Recognition and Retrieval". Each whole photo gives one histogram, compared by chi-square distance.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from asc_index.descriptors import ChiSquareScanner, code_images, find_descriptor, histograms
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.metrics import entropy
from asc_index.evaluation.rankings import FOLDS, PROBE_SHARES, Rankings, order_by_score
from asc_index.evaluation.report import METHOD, Report
from asc_index.evaluation.retrieval import Progress, stepper
from asc_index.imaging import read_picture, to_grey
from asc_index.machine import in_threads
from asc_index.tables import normalise_name

PAPERS_DESCRIPTORS = ("cslbp", "csltp", "ldgp", "lbp", "slbp", "ldp", "lvp", "lqpat")
# From its section 3.1, on Caltech Faces.
_PAPERS_ENTROPIES = {"cslbp": 2.75, "csltp": 1.77, "ldp": 5.97, "lvp": 6.67, "lbp": 3.87}
_PAPERS_ENTROPIES |= {"slbp": 3.60, "lqpat": 7.21}
_DEPTHS = range(1, 11)
_PROBES_AT_ONCE = 128


class DescriptorResult(NamedTuple):
    entropy: float  # of the feature images, in bits, averaged over them and over the photos
    rankings: Rankings  # with every photo as a query


def compare_descriptors(
    dataset: Dataset,
    descriptors: Sequence[str] = PAPERS_DESCRIPTORS,
    size: int | None = 64,
    seed: int = 0,
    on_step: Callable[[], None] = lambda: None,
    workers: int | None = None,
) -> dict[str, DescriptorResult]:
    """Rank each photo against all others, for each descriptor.

    Photos are resized to `size` pixels square, or left as they are for None. `on_step` is called
    after each photo and each descriptor.
    """
    names = _checked_names(descriptors, size)
    queries = dataset.queries()

    def describe(path: Path) -> list[tuple[np.ndarray, float]]:
        grey = _grey_photo(path, names, size)
        bits = (np.mean([entropy(codes) for codes in code_images(grey, n)]) for n in names)
        return list(zip((histograms(grey, n) for n in names), map(float, bits), strict=True))

    def judge(described: Sequence[tuple[np.ndarray, float]]) -> DescriptorResult:
        counts, bits = map(np.array, zip(*described, strict=True))
        features = counts / counts.sum(axis=1, keepdims=True)  # photos may differ in size
        orders = _orders(features.astype(np.float32), queries, np.random.default_rng(seed))
        rankings = Rankings.collect(dataset.people, queries, orders, seed=seed)
        return DescriptorResult(float(bits.mean()), rankings)

    photos, results = [], {}
    for described in in_threads(describe, dataset.paths, workers):
        photos.append(described)
        on_step()
    for name, result in zip(
        names, in_threads(judge, zip(*photos, strict=True), workers), strict=True
    ):
        results[name] = result
        on_step()
    return results


def _checked_names(descriptors: Sequence[str], size: int | None) -> list[str]:
    names = list(dict.fromkeys(find_descriptor(name).name for name in descriptors))
    if size is not None:
        if size > 4096:
            raise InputError(f"the size may be 4096 at most, not {size}")
        _require_window("the size", size, size, names)
    return names


def _require_window(what: str, width: int, height: int, names: Sequence[str]) -> None:
    for name in names:
        if min(width, height) < (side := find_descriptor(name).window()):
            raise InputError(
                f"{what}: {width} x {height} pixels is smaller than {name.upper()}'s window "
                f"of {side} x {side}"
            )


def _grey_photo(path: Path, names: Sequence[str], size: int | None) -> np.ndarray:
    grey = to_grey(read_picture(path))
    _require_window(str(path), grey.shape[1], grey.shape[0], names)
    if size is None:
        return grey
    return np.asarray(Image.fromarray(grey).resize((size, size), Image.Resampling.BICUBIC))


def _orders(
    features: np.ndarray, queries: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    scanner = ChiSquareScanner(features)
    for start in range(0, len(queries), _PROBES_AT_ONCE):
        for distances in scanner.distances(features[queries[start : start + _PROBES_AT_ONCE]]):
            yield order_by_score(-distances, random)


def reproduce_lqpat(
    datasets: Sequence[Dataset],
    *,
    size: int | None = 64,
    min_photos: int = 2,
    descriptors: Sequence[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Table 1, the entropies and Figures 5 to 10, on the people with `min_photos` or more."""
    names = _checked_names(descriptors or PAPERS_DESCRIPTORS, size)
    kept = [dataset.subset(dataset.queries(min_photos)) for dataset in datasets]
    for dataset in kept:
        if len(set(dataset.people)) < 2:
            raise InputError(f"{dataset.folder}: only one person has {min_photos} photos or more")
    step = stepper(progress, sum(len(dataset.names) + len(names) for dataset in kept))
    results = [compare_descriptors(each, names, size, seed, step, workers) for each in kept]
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
    report.table(
        "entropy",
        "Mean entropy of the feature images, in bits",
        ["Descriptor", *results, "The paper, on Caltech"],
        [
            [
                n.upper(),
                *(result[n].entropy for result in results.values()),
                _PAPERS_ENTROPIES.get(n),
            ]
            for n in names
        ],
    )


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
    report.lines(
        f"{title}-splits",
        f"Figure 10: recognition over {FOLDS} random splits",
        [round(100 * share) for share in PROBE_SHARES],
        {name: [run.split_rate(share) for share in PROBE_SHARES] for name, run in runs.items()},
        "Probes, % of the photos",
        "Recognition rate, %",
    )
