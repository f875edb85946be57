import shutil

import numpy as np
import pytest
from PIL import Image

from asc_index.descriptors import histograms
from asc_index.errors import ImageError, InputError
from asc_index.evaluation import read_dataset
from asc_index.evaluation.papers.lqpat import compare_descriptors, entropy, reproduce_lqpat


def test_entropy():
    assert entropy(np.arange(256, dtype=np.uint8).reshape(16, 16)) == pytest.approx(8)
    assert entropy(np.array([[7, 7], [0, 255]], np.uint8)) == pytest.approx(1.5)
    assert entropy(np.zeros((3, 3), np.uint8)) == 0


def test_rankings_are_those_of_a_plain_chi_square(known_people):
    dataset = read_dataset(known_people)
    result = compare_descriptors(dataset, ["lqpat"], size=None)["lqpat"]
    counts = np.array(
        [histograms(np.asarray(Image.open(p)), "lqpat") for p in dataset.paths], float
    )
    for query, order in zip(result.rankings.queries, result.rankings.leading, strict=True):
        distances = ((counts - counts[query]) ** 2 / np.maximum(counts + counts[query], 1)).sum(
            axis=1
        )
        assert order.tolist() == np.argsort(distances)[1:].tolist()
    shares = counts.reshape(-1, 256) / counts.reshape(-1, 256).sum(axis=1, keepdims=True)
    entropies = -(shares * np.log2(np.maximum(shares, 1e-30))).sum(axis=1)
    assert result.entropy == pytest.approx(entropies.mean())


def test_the_report_has_the_papers_table_and_figures(known_people):
    numbers = reproduce_lqpat([read_dataset(known_people)], size=32).to_dict()
    assert [(row["Bits"], row["Bins"]) for row in numbers["table1"]] == [
        *[(4, 16), (None, 9), (6, 64), (8, 256)],
        *[(8, 256), (32, 1024), (32, 1024), (16, 512)],
    ]
    assert {f"people-{name}" for name in ("arp", "arr", "anmrr", "cmc", "splits")} <= numbers.keys()
    assert numbers["people-cmc"][0]["LQPAT"] == numbers["people-summary"][-1]["Leave one out"] > 60
    assert "only one photo are left out" in numbers["notes"][0]


def test_a_photo_that_cannot_be_described_stops_the_run(known_people, tmp_path):
    top = shutil.copytree(known_people, tmp_path / "copy")
    dataset = read_dataset(top)
    Image.new("L", (3, 40)).save(dataset.paths[1])
    with pytest.raises(
        InputError, match=r"2\.pgm: 3 x 40 pixels is smaller than SLBP's window of 4"
    ):
        reproduce_lqpat([dataset])
    dataset.paths[1].write_text("gone")
    with pytest.raises(ImageError, match=r"2\.pgm: not a picture"):
        reproduce_lqpat([dataset])
    with pytest.raises(InputError, match="the size: 4 x 4 pixels is smaller than LDP's"):
        reproduce_lqpat([dataset], size=4)
