"""Damage one page of a copy of an index, many times, and see what reading and `repair` make of it.

    python scripts/damage_trials.py INDEX [--trials 200] [--seed 0] [--models DIR]

The index should have photos and names, and is not changed. A trial fails if an answer is wrong
or short, if an annotation is gone after the repair, or if `check` then finds a fault.
"""

import argparse
import random
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from asc_index import DamagedIndexError, Index
from asc_index.engine.storage.pages import HEADER, read_meta

HARMS = ("zeroed page", "zeroed sector", "garbled page", "garbled sector", "flipped bit")


def data_file(folder):
    return next(folder.glob("generation-*/data.mdb"))


def pages_by_kind(data):
    """The page size, and the pages of each kind. Those that look like no other kind are data."""
    size, kinds = read_meta(data).page_size, defaultdict(list)
    for number in range(len(data) // size):
        own, kind, *_ = HEADER.unpack_from(data, number * size)
        names = {1: "branch", 2: "leaf", 4: "first data", 8: "meta"} if own == number else {}
        kinds[names.get(kind, "data")].append(number)
    return size, kinds


def harmed(page, harm, rng):
    page = bytearray(page)
    if harm == "flipped bit":
        page[rng.choice([at for at, byte in enumerate(page) if byte] or [0])] ^= 1 << rng.randrange(
            8
        )
        return page
    size = len(page) if "page" in harm else 512
    start = rng.choice([0, len(page) - size, rng.randrange(0, len(page), size)])
    page[start : start + size] = bytes(size) if "zeroed" in harm else rng.randbytes(size)
    return page


def annotations(index):
    """The export, less the fingerprints that it takes from the crops."""
    return re.sub(rb'"fingerprint": ?"\w+"', b"", index.people.export_typed())


QUESTIONS = (
    annotations,
    lambda index: [(each.name, each.faces) for each in index.people.list()],
    lambda index: [(hit.face, hit.paths) for hit in index.search(prefer={"eyeglasses": 1})],
)


def answers(folder, models):
    """None for each that is refused."""

    def answer(question):
        try:
            with Index.open(folder, models=models) as index:
                return question(index)
        except DamagedIndexError:
            return None

    return [answer(question) for question in QUESTIONS]


def trials(original, scratch, count, seed, models=None):
    """Yield the kind of page, whether reading was refused, and the report of each repair."""
    rng, data = random.Random(seed), data_file(original).read_bytes()
    size, kinds = pages_by_kind(data)
    expected = answers(original, models)
    for trial in range(count):
        kind = [*kinds, "leaf", "leaf"][trial % (len(kinds) + 2)]
        number, harm = rng.choice(kinds[kind]), rng.choice(HARMS)
        case = f"trial {trial}: {harm} in {kind} page {number}"
        shutil.rmtree(scratch, ignore_errors=True)
        with open(data_file(shutil.copytree(original, scratch)), "r+b") as file:
            file.seek(number * size)
            file.write(harmed(data[number * size : (number + 1) * size], harm, rng))
        given = answers(scratch, models)
        assert all(own in (None, whole) for own, whole in zip(given, expected, strict=True)), case
        report = Index.repair(scratch, models=models)
        with Index.open(scratch, models=models) as index:
            assert (report.lost, index.check()) == ([], []), case
            assert annotations(index) == expected[0], case
        yield kind, None in given, report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", type=Path)
    options, tally = parser.parse_args(), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = Path(scratch) / "copy", options.trials, options.seed, options.models
        for kind, refused, report in trials(options.index, *arguments):
            outcome = {
                "refused": refused,
                "repaired": report.faults,
                "to build": report.to_describe,
            }
            tally[kind].update(["trials", *(name for name, holds in outcome.items() if holds)])
    for kind, counts in tally.items():
        print(f"{kind} pages:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    print("No answer was wrong, and no annotation was lost.")


if __name__ == "__main__":
    main()
