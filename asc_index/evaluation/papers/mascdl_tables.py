"""Tables II to IV of the MASCDL paper, and what each part of its method is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from asc_index.evaluation.intervals import Estimate
from asc_index.evaluation.papers.mascdl_lab import Lab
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


def add_descriptors(report: Report, labs: Mapping[str, Lab], paper: PaperSettings) -> None:
    report.heading("Descriptors")
    report.text(
        "Histograms are compared by chi-square distance. ATTR ranks by attribute scores alone; "
        "our classifiers do not read the patches, so it is the same for each descriptor. "
        "SC counts the codewords that two faces share."
    )
    rows: list[list[object]] = []
    for name, lab in labs.items():
        experiment = lab.experiment
        scores = {
            "histograms": experiment.histogram_likeness(lab.descriptor, lab.patches),
            "ATTR": experiment.attribute_agreement(paper.signature),
            "SC": lab.scores(replace(paper, coder="sc", threshold=None)),
        }
        published = _TABLE_II.get(name, (None,) * 3)
        for (method, own), theirs in zip(scores.items(), published, strict=True):
            rows.append([name, method, experiment.judge(own).map(), theirs])
    title = f"Table II: mAP on {len(lab.patches)} patches, %"
    report.table("table2", title, ["Descriptor", "Ranking", "Ours", "The paper"], rows)


def add_coders(report: Report, lab: Lab, paper: PaperSettings) -> None:
    report.heading("What each part of the method is worth")
    report.text(
        f"The partition is by {', '.join(paper.partition)}, one segment each. More segments give "
        "more codewords whether or not an attribute divides them, so the partition's own effect "
        "is the difference from as many undivided segments."
    )
    plain, judge = replace(paper, threshold=None), lab.experiment.judge
    soft, full = replace(plain, coder="asc-w"), replace(paper, coder="mascdl")
    runs = {
        "SC": judge(lab.scores(replace(plain, coder="sc"))),
        "Undivided segments": judge(lab.undivided_scores(soft)),
        "ASC-D": judge(lab.scores(replace(plain, coder="asc-d"))),
        "ASC-W": judge(lab.scores(soft)),
        "MASCDL, undivided": judge(lab.undivided_scores(full)),
        "MASCDL, equal weights": judge(lab.scores(replace(full, lower=1, upper=1))),
        "MASCDL": judge(lab.scores(full)),
    }
    report.table(
        "coders",
        f"The coders: mAP on {len(lab.patches)} patches, %",
        ["Coder", "mAP", "Gain over SC"],
        [
            [name, run.map(), None if name == "SC" else _gain(run, runs["SC"])]
            for name, run in runs.items()
        ],
    )
    report.table(
        "effects",
        "Each part alone: points of mAP, on the same queries",
        ["Part", "With it", "Without it", "Gain"],
        [[part, a, b, _gain(runs[a], runs[b])] for part, (a, b) in _EFFECTS.items()],
    )


def add_attribute_tables(report: Report, lab: Lab, paper: PaperSettings) -> None:
    report.heading("Single and multiple attributes")
    report.text(
        "Each row uses only the attributes that it names, to divide the segments and, in MASCDL, "
        "to rank. Undivided has as many segments, and no attributes."
    )
    for name, title, published in (("table3", "III", TABLE_III), ("table4", "IV", TABLE_IV)):
        report.table(
            name,
            f"Table {title}: mAP on {len(lab.patches)} patches, %",
            ["Attributes", *_ROW_CODERS, "The paper's ASC-D", "Its MASCDL"],
            [
                [", ".join(names), *_attribute_row(lab, paper, names), *theirs]
                for names, theirs in published.items()
            ],
        )
    if lacking := [name for name in ATTRIBUTES if name not in lab.experiment.names]:
        report.note(
            f"Rows with {', '.join(lacking)} are empty: those attributes are not bundled, "
            "and need --attributes, a table that marks some training photos with and without them"
        )


def _attribute_row(lab: Lab, paper: PaperSettings, names: tuple[str, ...]) -> Sequence[object]:
    if not set(names) <= set(lab.experiment.names):
        return (None,) * len(_ROW_CODERS)
    row = replace(paper, partition=names, signature=names, threshold=None)
    coders = [replace(row, coder=coder) for coder in _ROW_CODERS[1:]]
    scores = lab.undivided_scores(coders[0]), *map(lab.scores, coders)
    return [lab.experiment.judge(each).map() for each in scores]


def _gain(run: Rankings, baseline: Rankings) -> Estimate:
    return run.estimate(run.average_precisions() - baseline.average_precisions())
