"""Tables II to IV of the MASCDL paper, and what each part of its method is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from asc_index.evaluation.intervals import Estimate
from asc_index.evaluation.papers.mascdl_trials import Trials
from asc_index.evaluation.rankings import Rankings
from asc_index.evaluation.report import Report
from asc_index.pipeline.paper_settings import PaperSettings

# The paper's own mAP on PubFig, in percent, to print beside ours.
_TABLE_II = {"LBP": (11.6, 15.1, 14.7), "LOP": (19.2, 17.1, 15.4)}
TABLE_III: dict[tuple[str, ...], tuple[float, float]] = {  # ASC-D and MASCDL
    ("eyeglasses",): (15.9, 18.0),
    ("smiling",): (11.8, 14.0),
    ("teeth_not_visible",): (10.9, 15.0),
    ("black_hair",): (13.4, 17.0),
    ("male",): (16.1, 16.0),
}
TABLE_IV: dict[tuple[str, ...], tuple[float, float]] = {
    ("eyeglasses", "asian", "smiling"): (15.9, 19.0),
    ("white", "smiling", "asian"): (11.8, 14.0),
    ("teeth_not_visible", "black", "eyeglasses"): (10.9, 13.0),
    ("black_hair", "male", "teeth_not_visible"): (13.4, 16.0),
    ("male", "eyeglasses", "smiling"): (16.1, 21.0),
}
ATTRIBUTES = tuple(dict.fromkeys(name for row in (*TABLE_III, *TABLE_IV) for name in row))
_ROW_CODERS = ("Undivided", "ASC-D", "ASC-W", "MASCDL")
_EFFECTS = {  # a part of the method: the runs with it and without it
    "More segments, undivided": ("Undivided segments", "SC"),
    "The hard partition": ("ASC-D", "Undivided segments"),
    "The soft partition": ("ASC-W", "Undivided segments"),
    "Attributes in the ranking": ("MASCDL", "ASC-W"),
    "The soft partition, given those": ("MASCDL", "MASCDL, undivided"),
    "Equation 2's dynamic weights": ("MASCDL", "MASCDL, equal weights"),
}


def add_descriptors(
    report: Report, by_descriptor: Mapping[str, Trials], paper: PaperSettings
) -> None:
    report.heading("Descriptors")
    report.text(
        "Histograms are compared by chi-square distance. ATTR ranks by attribute scores alone; "
        "our classifiers do not read the patches, so it is the same for each descriptor. "
        "SC counts the codewords that two faces share."
    )
    rows: list[list[object]] = []
    for name, trials in by_descriptor.items():
        runs = {
            "histograms": trials.by_histograms(),
            "ATTR": trials.experiment.by_attributes(paper.signature),
            "SC": trials.run(replace(paper, coder="sc", threshold=None)),
        }
        published = zip(runs.items(), _TABLE_II.get(name, (None,) * 3), strict=True)
        rows += [[name, method, run.map(), theirs] for (method, run), theirs in published]
    title = f"Table II: mAP on {len(trials.patches)} patches, %"
    report.table("table2", title, ["Descriptor", "Ranking", "Ours", "The paper"], rows)


def add_coders(report: Report, trials: Trials, paper: PaperSettings) -> None:
    report.heading("What each part of the method is worth")
    report.text(
        f"The partition is by {', '.join(paper.partition)}, one segment each. More segments give "
        "more codewords whether or not an attribute divides them, so the partition's own effect "
        "is the difference from as many undivided segments."
    )
    plain = replace(paper, threshold=None)
    soft, full = replace(plain, coder="asc-w"), replace(paper, coder="mascdl")
    runs = {
        "SC": trials.run(replace(plain, coder="sc")),
        "Undivided segments": trials.run(soft, divided=False),
        "ASC-D": trials.run(replace(plain, coder="asc-d")),
        "ASC-W": trials.run(soft),
        "MASCDL, undivided": trials.run(full, divided=False),
        "MASCDL, equal weights": trials.run(replace(full, lower=1, upper=1)),
        "MASCDL": trials.run(full),
    }
    rows = [
        [n, run.map(), None if n == "SC" else _gain(run, runs["SC"])] for n, run in runs.items()
    ]
    title = f"The coders: mAP on {len(trials.patches)} patches, %"
    report.table("coders", title, ["Coder", "mAP", "Gain over SC"], rows)
    report.table(
        "effects",
        "Each part alone: points of mAP, on the same queries",
        ["Part", "With it", "Without it", "Gain"],
        [[part, a, b, _gain(runs[a], runs[b])] for part, (a, b) in _EFFECTS.items()],
    )


def add_attribute_tables(report: Report, trials: Trials, paper: PaperSettings) -> None:
    report.heading("Single and multiple attributes")
    report.text(
        "Each row uses only the attributes that it names, to divide the segments and, in MASCDL, "
        "to rank. Undivided has as many segments, and no attributes."
    )
    for name, title, published in (("table3", "III", TABLE_III), ("table4", "IV", TABLE_IV)):
        report.table(
            name,
            f"Table {title}: mAP on {len(trials.patches)} patches, %",
            ["Attributes", *_ROW_CODERS, "The paper's ASC-D", "Its MASCDL"],
            [
                [", ".join(names), *_attribute_row(trials, paper, names), *theirs]
                for names, theirs in published.items()
            ],
        )


def _attribute_row(
    trials: Trials, paper: PaperSettings, names: tuple[str, ...]
) -> Sequence[object]:
    if not set(names) <= set(trials.experiment.names):
        return (None,) * len(_ROW_CODERS)
    row = replace(paper, partition=names, signature=names, threshold=None)
    coders = [replace(row, coder=coder) for coder in _ROW_CODERS[1:]]
    return [run.map() for run in (trials.run(coders[0], divided=False), *map(trials.run, coders))]


def _gain(run: Rankings, baseline: Rankings) -> Estimate:
    return run.estimate(run.average_precisions() - baseline.average_precisions())
