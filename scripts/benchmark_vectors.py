"""Recall against speed for vector search, beside FAISS and ScaNN. The distractors are synthetic.

    python scripts/benchmark_vectors.py INDEX WORK [--size 100000] [--dim 512] [STAGE...]

INDEX is an index of photos with a subfolder a person. Each stage keeps its results in WORK, and
`build`, `tune` and `fill` skip what they find there. With no stage named:

    build    make the gallery, its true neighbours and every index, timing each on one thread
    tune     walk each index's settings, with and without filters, and keep the best trade-offs
    race     time those settings again, all indexes taking turns
    batch    time many queries in one call on all cores, with the settings that won
    fill     fill a second index of ours by a thousand adds, and remove a tenth
    measure  our other figures: disk, memory, opening, adding, attribute search
    report   print the figures and draw recall.png
"""

import argparse
import functools
import itertools
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from vector_gallery import ATTRIBUTES, SHARES, make_gallery, real_faces
from vector_peers import OURS, TOP, UNPARTITIONED, Bitmaps, kind_of, recipes

from asc_index import Index
from asc_index.machine import usable_cores

# Each filter wants one attribute and rules out two rare ones, so that it is new at every call.
FILTERS = {"none": [None]} | {
    f"{SHARES[n]:.0%}": [
        {ATTRIBUTES[n]: True, one: False, other: False}
        for one, other in itertools.permutations(ATTRIBUTES[9:], 2)
    ]
    for n in range(3)
}
# With no filter, nearly all of those neighbours that may be the query's person.
CLOSE, CLOSE_COSINE = "close", 0.5
TARGETS = dict.fromkeys(FILTERS, 0.95) | {CLOSE: 0.99}  # of recall
STAGES = ("build", "tune", "race", "batch", "fill", "measure", "report")
QUERIES = 420  # ten rounds of the filters
HOPELESS = 2.5  # a setting so many times as slow as the best peer so far ends its ladder
ROUNDS = 9  # settings that cannot decide the race run in two of them
SECONDS_A_TIMING = 0.04

MEMORY_PROBE = """
import sys, numpy, psutil
from asc_index import Index

def private():
    memory = psutil.Process().memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6

index, queries = Index.open(sys.argv[1]), numpy.load(sys.argv[2])
for turn in range(100_000):
    require = {f"a{turn % 16}": True} if turn % 5 == 0 else None
    index.search_vector(queries[turn % len(queries)], require=require, effort=0.1)
    if turn in (9_999, 99_999):
        print(private())
"""


def cpu_seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def milliseconds(search, cases, rng):
    """The mean time of one call, over as many of the cases as SECONDS_A_TIMING allows."""
    first = rng.integers(len(cases))
    start, count = time.thread_time(), 0
    for case in cases[first:] + cases[:first]:
        search(*case)
        count += 1
        if count % 10 == 0 and time.thread_time() - start > SECONDS_A_TIMING:
            break
    return (time.thread_time() - start) / count * 1000


def recall(found, truth):
    pairs = zip(found, truth, strict=True)
    return sum(len({*got.tolist()} & {*true.tolist()}) for got, true in pairs) / sum(
        map(len, truth)
    )


def true_neighbours(vectors, bitmaps, queries):
    """For each of FILTERS, a row a query."""
    truth = np.empty((len(FILTERS), len(queries), TOP), np.int64)
    for first in range(0, len(queries), 50):
        for number, scores in enumerate(queries[first : first + 50] @ vectors.T, first):
            for own, filters in zip(truth, FILTERS.values(), strict=True):
                require = filters[number % len(filters)]
                rows = bitmaps.rows(require) if require else np.arange(len(vectors))
                own[number] = rows[np.argpartition(scores[rows], -TOP)[-TOP:]]
    return truth


def frontier(points):
    """The points that no other beats in both recall and time, from fast to thorough."""
    kept = []
    for point in sorted(points, key=lambda point: (-point["recall"], point["ms"])):
        if not kept or point["ms"] < kept[-1]["ms"]:
            kept.append(point)
    return kept[::-1]


def time_at(points, target):
    """Milliseconds at a recall; None if it is out of reach.

    Log time is interpolated between whichever two settings give the least, since the neighbours
    on the frontier may belong to different ladders.
    """
    above = [point for point in points if point["recall"] >= target]
    times = [point["ms"] for point in above]
    for low, high in itertools.product([p for p in points if p["recall"] < target], above):
        share = (target - low["recall"]) / (high["recall"] - low["recall"])
        times.append(low["ms"] ** (1 - share) * high["ms"] ** share)
    return min(times, default=None)


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.folder = options.work.resolve() / f"{options.size}x{options.dim or 'own'}"
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "truth.npy").exists():
            self._make_gallery()
        self.bitmaps, self.queries = Bitmaps(self.array("probabilities")), self.array("queries")
        peers = recipes(options.size, self.queries.shape[1])
        self.peers = [name for name in peers if re.search(options.peers, name)]
        ours = [OURS] if options.dim else [OURS, UNPARTITIONED]
        self.names = [*ours, *self.peers]
        saved = self.folder / "results.json"
        self.results = json.loads(saved.read_text()) if saved.exists() else {}
        self.rng = np.random.default_rng(0)

    def _make_gallery(self):
        faces = real_faces(self.options.index)
        vectors, probabilities, queries = make_gallery(*faces, self.options.size, self.options.dim)
        np.save(self.folder / "vectors.npy", vectors)
        np.save(self.folder / "probabilities.npy", probabilities)
        np.save(self.folder / "queries.npy", queries[:QUERIES])
        truth = true_neighbours(vectors, Bitmaps(probabilities), queries[:QUERIES])
        np.save(self.folder / "truth.npy", truth)

    def save(self):
        (self.folder / "results.json").write_text(json.dumps(self.results, indent=1))

    def array(self, name):
        return np.load(self.folder / f"{name}.npy")

    def cases(self, label):
        return list(zip(self.queries, itertools.cycle(FILTERS.get(label, [None]))))

    def truths(self):
        truths = dict(zip(FILTERS, self.array("truth"), strict=True))
        vectors = np.load(self.folder / "vectors.npy", mmap_mode="r")
        pairs = zip(truths["none"], self.queries, strict=True)
        return truths | {CLOSE: [ids[vectors[ids] @ query >= CLOSE_COSINE] for ids, query in pairs]}

    def path(self, name):
        return self.folder / re.sub(r"\W", "-", name)

    def open(self, name):
        index = kind_of(name)(self.path(name), name, self.bitmaps)
        if name not in self.peers:  # first touches verify checksums
            index.index.search_vectors(self.queries, workers=1)
            index.index.search_vector(self.queries[0], exact=True)
        return index

    def build(self):
        arrays = self.array("vectors"), self.array("probabilities")
        seconds = self.results.setdefault("build_seconds", {})
        with Index.create_for_vectors(self.path("warm-up"), arrays[0].shape[1]) as index:
            index.add_vectors(arrays[0][:2000])
            index.engine.maintain(force_dictionary=True)  # compiles
        shutil.rmtree(self.path("warm-up"))
        for name in self.names:
            if not self.path(name).exists():
                make = functools.partial(kind_of(name).build, self.path(name), name, *arrays)
                seconds[name] = cpu_seconds(make)
                self.results.get("curves", {}).pop(name, None)
                self.save()

    def tune(self):
        curves = self.results.setdefault("curves", {})
        for name in [name for name in self.names if name not in curves]:
            index, own = self.open(name), {}
            for label, truth in self.truths().items():
                share = float(label[:-1]) / 100 if label.endswith("%") else 1
                limit = HOPELESS * self._best_peer(label) if name in self.peers else np.inf
                points = []
                for ladder in index.ladders(share):
                    points += _climb(index, ladder, self.cases(label), truth, limit, TARGETS[label])
                own[label] = _worth_racing(points)
            curves[name] = own
            self.save()

    def _best_peer(self, label):
        curves = self.results["curves"]
        times = [time_at(curves[n][label], TARGETS[label]) for n in self.peers if n in curves]
        return min(filter(None, times), default=np.inf)

    def race(self):
        indexes = {name: self.open(name) for name in self.names}
        for label, target in TARGETS.items():
            cases, best, entrants = self.cases(label), self._best_peer(label), []
            for name, index in indexes.items():
                for point in self.results["curves"][name][label]:
                    near = abs(point["recall"] - target) < 0.03 and point["ms"] < 1.6 * best
                    turns = ROUNDS if near or point["recall"] == 1 or name not in self.peers else 2
                    entrants.append((point, index.searcher(point["setting"]), turns, []))
            for turn in range(ROUNDS):
                for _, search, turns, times in entrants:
                    if turn < turns:
                        times.append(milliseconds(search, cases, self.rng))
            for point, _, _, times in entrants:
                point["ms"] = float(np.median(times))
        self.save()

    def batch(self):
        """Queries a second, interpolated as the race's times are, by the clock on the wall."""
        queries, entrants = np.tile(self.queries, (5, 1)), {}
        curves, best = self.results["curves"], self._best_peer("none")
        for name in self.names:
            points = frontier(curves[name]["none"])
            if name == OURS or (
                name in self.peers and (time_at(points, 0.95) or np.inf) < 2 * best
            ):
                index = self.open(name)
                near = [dict(point, ms=np.inf) for point in points if point["recall"] > 0.9]
                entrants[name] = [(point, index.batcher(point["setting"])) for point in near]
        with threadpool_limits(usable_cores()):
            for _ in range(3):
                for point, search in itertools.chain(*entrants.values()):
                    start = time.perf_counter()
                    search(queries)
                    ms = (time.perf_counter() - start) * 1000 / len(queries)
                    point["ms"] = min(point["ms"], ms)
        self.results["batch"] = {
            name: 1000 / time_at([point for point, _ in own], 0.95)
            for name, own in entrants.items()
        }
        self.save()

    def fill(self):
        if not self.path("filled").exists():
            vectors, probabilities = self.array("vectors"), self.array("probabilities")
            start = time.process_time()
            with Index.create_for_vectors(
                self.path("filled"), vectors.shape[1], ATTRIBUTES
            ) as index:
                for rows in np.array_split(np.arange(len(vectors)), 1000):
                    index.add_vectors(vectors[rows], probabilities[rows])
                index.remove_vectors(self.rng.choice(len(vectors), len(vectors) // 10, False))
                self.results["filled_bytes_a_vector"] = index.disk_size() / len(index)
            self.results["filled_seconds"] = time.process_time() - start
            self.save()

    def measure(self):
        queries, figures = self.array("queries"), self.results.setdefault("ours", {})
        with Index.open(self.path(OURS)) as index:
            for label, truth in zip(FILTERS, self.array("truth"), strict=True):
                for effort in (1, 3):
                    search = functools.partial(index.search_vector, effort=effort)
                    found = [search(query, require=rule)[0] for query, rule in self.cases(label)]
                    figures[f"recall at effort {effort}, filter {label}"] = recall(found, truth)
            figures |= self._latencies(index, queries)
            index.backup(self.path("scratch"))
        try:
            figures |= self._changes(queries)
        finally:
            shutil.rmtree(self.path("scratch"))
        opening = [cpu_seconds(lambda: Index.open(self.path(OURS)).close()) for _ in range(50)]
        figures["opening, ms"] = float(np.median(opening)) * 1000
        probe = [sys.executable, "-c", MEMORY_PROBE, self.path(OURS), self.folder / "queries.npy"]
        early, late = map(float, subprocess.check_output(probe).split())
        figures["private MB after 10,000 searches"] = early
        figures["private MB after 100,000 searches"] = late
        self.save()

    def _latencies(self, index, queries):
        searches = {
            "default effort, ms": index.search_vector,
            "exact, ms": lambda query: index.search_vector(query, exact=True),
            "attributes alone, a filter, ms": lambda _: index.search_attributes(
                require={ATTRIBUTES[0]: True}
            ),
            "attributes alone, three preferences, ms": lambda _: index.search_attributes(
                prefer=dict.fromkeys(ATTRIBUTES[:3], 1.0)
            ),
        }
        figures = {}
        if self.path("filled").exists():
            filled = Index.open(self.path("filled"))
            searches["filled by small adds, default effort, ms"] = filled.search_vector
            found, truth = (filled.search_vectors(queries, exact=each)[0] for each in (False, True))
            figures["filled by small adds, recall at effort 1"] = recall(found, truth)
        cases = [(query,) for query in queries]
        times = [[milliseconds(s, cases, self.rng) for s in searches.values()] for _ in range(5)]
        return figures | dict(zip(searches, np.median(times, axis=0).tolist(), strict=True))

    def _changes(self, queries):
        with Index.open(self.path("scratch")) as index:
            index.compact()
            figures = {"bytes a vector after compact": index.disk_size() / len(index)}
            start = time.perf_counter()
            for _ in range(100):
                index.add_vectors(queries[:100] + 0.02 * self.rng.normal(size=queries[:100].shape))
            figures["adding 100 vectors, mean of 100 calls, ms"] = (
                time.perf_counter() - start
            ) * 10
        return figures

    def report(self):
        curves = {name: self.results["curves"][name] for name in self.names}
        print(f"| ms a query at the target recall | {' | '.join(TARGETS)} | Build, s |")
        print("|---" * (len(TARGETS) + 2) + "|")
        times = {name: [time_at(curves[name][f], t) for f, t in TARGETS.items()] for name in curves}
        for name, row in times.items():
            cells = " | ".join(f"{ms:.3g}" if ms else "-" for ms in row)
            print(f"| {name} | {cells} | {self.results['build_seconds'][name]:.1f} |")
        if peers := [row for name, row in times.items() if name in self.peers]:
            best = [min(filter(None, column)) for column in zip(*peers, strict=True)]
            ratios = " | ".join(f"{a / b:.1f}" for a, b in zip(best, times[OURS], strict=True))
            print(f"| Best peer / ours | {ratios} | |")
        for name, speed in self.results.get("batch", {}).items():
            print(f"{name}, a batch on {usable_cores()} cores: {speed:,.0f} queries a second")
        others = {key: value for key, value in self.results.items() if key.startswith("filled")}
        for name, value in (self.results.get("ours", {}) | others).items():
            print(f"{name}: {value:.3f}")
        fastest = {
            min(self.peers, key=lambda n: times[n][f] or np.inf, default=OURS) for f in range(4)
        }
        shown = {name: curves[name] for name in self.names if name in {OURS, "HNSW32", *fastest}}
        draw(shown, self.options.size, self.folder / "recall.png")


def _climb(index, ladder, cases, truth, limit, target):
    """Try ever more thorough settings, until they have nothing more to show."""
    points = []
    for setting in ladder:
        search = index.searcher(setting)
        for count in (30, len(cases)):  # a glance rules most out, and is enough for an exact search
            start = time.thread_time()
            found = [search(*case) for case in cases[:count]]
            ms = (time.thread_time() - start) / count * 1000
            if (score := recall(found, truth[:count])) < 0.8 or ms > limit or not setting:
                break
        stalled = (
            bool(points) and score > 0.8 and score - points[-1]["recall"] < 0.08 * (1 - target)
        )
        points.append({"setting": setting, "recall": score, "ms": ms})
        if score > 1 - 0.4 * (1 - target) or stalled or ms > limit:
            break
    return points


def _worth_racing(points):
    """First timings are rough, so a point stays unless another clearly beats it."""
    return [
        point
        for point in points
        if (point["recall"] > 0.8 or point is points[-1])
        and not any(p["recall"] >= point["recall"] and p["ms"] < point["ms"] / 1.25 for p in points)
    ]


def draw(curves, size, path):
    from matplotlib.figure import Figure

    figure = Figure((11, 4.2), layout="constrained")
    panels = figure.subplots(1, len(FILTERS), sharey=True)
    for panel, label in zip(panels, FILTERS, strict=True):
        for name, curve in curves.items():
            points = frontier(curve[label])
            style = {"color": "black", "linewidth": 2} if name == OURS else {"linewidth": 1}
            speeds = [1000 / point["ms"] for point in points]
            panel.plot([point["recall"] for point in points], speeds, ".-", label=name, **style)
        panel.axvline(TARGETS[label], color="grey", linestyle=":")
        title = "No filter" if label == "none" else f"Filter keeps {label}"
        panel.set(yscale="log", xlim=(0.8, 1.01), xlabel="Recall@10", title=title)
        panel.grid(alpha=0.25, which="both")
    panels[0].set_ylabel("Queries a second, one thread")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(f"{size:,} vectors: real faces among synthetic distractors")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("index", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("stages", nargs="*", metavar="stage")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--dim", type=int, help="stretch the faces' spectrum over so many axes")
    parser.add_argument("--peers", default="", help="only those that match this pattern")
    options = parser.parse_intermixed_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"unknown stage: {unknown.pop()}")
    benchmark = Benchmark(options)
    with threadpool_limits(1):
        for stage in options.stages or STAGES:
            getattr(benchmark, stage)()


if __name__ == "__main__":
    main()
