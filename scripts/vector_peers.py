"""The indexes that benchmark_vectors.py compares, behind one interface, each on one thread.

A searcher takes a query and its filter. Each index starts from a bitmap for each attribute, and
combines those inside the timing. A batcher takes many queries, and uses all cores.
"""

import functools
import math
import operator

import numpy as np
from vector_gallery import ATTRIBUTES

from asc_index import Index
from asc_index.engine.upkeep.codes import training_rows
from asc_index.machine import usable_cores

TOP = 10
OURS, UNPARTITIONED = "asc-index", "asc-index, no partition"
_GROWTH = 2**0.5


def _ladder(first, last):
    return [first * _GROWTH**step for step in range(int(math.log(last / first, _GROWTH)) + 1)]


def recipes(size, dim):
    """Fast scan is tried with many lists and few, and with long codes and short."""
    many = 2 ** round(math.log2(4 * math.sqrt(size)))
    codes = (f"PQ{dim // 4}x4fs", f"PQ{dim // 2}x4fs", f"PQ{dim}x4fs", "RaBitQfs")
    inverted = [f"IVF{lists},{code},RFlat" for lists in (many, many // 4) for code in codes]
    soar = [f"ScaNN{lists},AH{axes}" for lists in (many, many // 4) for axes in (2, 4)]
    return ["Flat, passing ids", *soar, *inverted, "HNSW32", "Flat"]


def kind_of(name):
    return Ours if name.startswith(OURS) else Scann if name.startswith("ScaNN") else Faiss


class Bitmaps(dict):
    def __init__(self, probabilities):
        for name, column in zip(ATTRIBUTES, probabilities.T, strict=True):
            self[name, True] = np.packbits(column > 0.5, bitorder="little")
            self[name, False] = ~self[name, True]

    def passing(self, require):
        return functools.reduce(operator.and_, map(self.get, require.items()))

    def rows(self, require):
        return np.flatnonzero(np.unpackbits(self.passing(require), bitorder="little").view(bool))


class Ours:
    def __init__(self, path, name, bitmaps):
        self.index = Index.open(path)

    @staticmethod
    def build(path, name, vectors, probabilities):
        partition = () if name == UNPARTITIONED else ATTRIBUTES[:3]
        dim = vectors.shape[1]
        with Index.create_for_vectors(path, dim, ATTRIBUTES, partition=partition) as index:
            index.add_vectors(vectors, probabilities)

    def ladders(self, share):
        """Series of settings, each from fast to thorough, for a filter that keeps `share`."""
        return [[{"effort": round(effort, 2)} for effort in _ladder(0.1, 30)]]

    def searcher(self, setting):
        search, effort = self.index.search_vector, setting["effort"]
        return lambda query, require: search(query, TOP, require=require, effort=effort)[0]

    def batcher(self, setting):
        return lambda queries: self.index.search_vectors(queries, TOP, **setting)


class Faiss:
    """On vectors of length 1, FAISS's Euclidean distance ranks as the cosine does."""

    def __init__(self, path, name, bitmaps):
        import faiss

        faiss.omp_set_num_threads(1)
        self.faiss, self.recipe, self.bitmaps = faiss, name, bitmaps
        self.index = faiss.read_index(str(path))

    @staticmethod
    def build(path, name, vectors, probabilities):
        import faiss

        faiss.omp_set_num_threads(1)
        index = faiss.index_factory(vectors.shape[1], name.partition(", ")[0])
        if "HNSW" in name:
            index.hnsw.efConstruction = 64
        index.train(vectors[: training_rows(*vectors.shape)])
        index.add(vectors)
        faiss.write_index(index, str(path))

    def ladders(self, share):
        if "HNSW" in self.recipe:
            return [[{"efSearch": round(ef)} for ef in _ladder(16, 8192)]]
        if "IVF" not in self.recipe:
            return [[{}]]
        probes = [round(n) for n in _ladder(2, self.faiss.extract_index_ivf(self.index).nlist + 1)]
        if "RFlat" not in self.recipe:
            return [[{"nprobe": n} for n in probes]]
        bits = 8 * self.faiss.extract_index_ivf(self.index).code_size / self.index.d
        factors = (2, 3, 6) if bits >= 4 else (4, 8, 16) if bits >= 2 else (8, 16, 32, 64)
        return [[{"nprobe": n, "k_factor": k} for n in probes] for k in factors]

    def searcher(self, setting):
        """The parameters are made once. A bitmap is rewritten in place, which is FAISS's best."""
        faiss, bitmaps, search = self.faiss, self.bitmaps, self.index.search
        bitmap = bitmaps[ATTRIBUTES[0], True].copy()
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        plain, filtered = self._parameters(setting), self._parameters(setting | {"sel": selector})

        def by_bitmap(query, require):
            if require:
                bitmap[:] = bitmaps.passing(require)
            return search(query[None], TOP, params=(filtered if require else plain)[-1])[1][0]

        def by_ids(query, require):
            if not require:
                return by_bitmap(query, require)
            rows = bitmaps.rows(require)
            listed = faiss.IDSelectorArray(len(rows), faiss.swig_ptr(rows))
            return search(query[None], TOP, params=faiss.SearchParameters(sel=listed))[1][0]

        return by_ids if "ids" in self.recipe else by_bitmap

    def batcher(self, setting):
        parameters = self._parameters(setting)

        def nearest(queries):
            self.faiss.omp_set_num_threads(usable_cores())
            return self.index.search(queries, TOP, params=parameters[-1])

        return nearest

    def _parameters(self, setting):
        """The last is to be passed; the others must outlive it."""
        faiss, own = self.faiss, {key: each for key, each in setting.items() if key != "k_factor"}
        kind = "HNSW" if "HNSW" in self.recipe else "IVF" if "IVF" in self.recipe else ""
        kept = [setting, getattr(faiss, f"SearchParameters{kind}")(**own)]
        if factor := setting.get("k_factor"):
            refine = faiss.IndexRefineSearchParameters
            kept.append(refine(k_factor=factor, base_index_params=kept[-1]))
        return kept


class Scann:
    """With SOAR. Its Python interface has no filter, so more hits are fetched and then filtered."""

    def __init__(self, path, name, bitmaps):
        import scann

        self.index, self.bitmaps = scann.scann_ops_pybind.load_searcher(str(path)), bitmaps
        self.lists = int(name[5:].partition(",")[0])

    @staticmethod
    def build(path, name, vectors, probabilities):
        import scann

        lists, axes = map(int, name[5:].split(",AH"))
        sample = {"training_sample_size": training_rows(*vectors.shape)}
        builder = scann.scann_ops_pybind.builder(vectors, TOP, "dot_product")
        builder.tree(lists, 8, quantize_centroids=True, avq=2.5, soar_lambda=1.0, **sample)
        builder.score_ah(axes, anisotropic_quantization_threshold=0.2, **sample)
        builder.reorder(100).set_n_training_threads(1)
        path.mkdir()
        builder.build().serialize(str(path))

    def ladders(self, share):
        leaves = [round(n) for n in _ladder(2, self.lists + 1)]
        tops = [TOP] if share == 1 else [round(spare * TOP / share) for spare in (1.5, 3)]
        return [
            [{"leaves": n, "top": top, "scored": factor * top} for n in leaves]
            for top in tops
            for factor in ((2, 4, 8, 16, 32, 64) if share == 1 else (2, 4, 10))
        ]

    def searcher(self, setting):
        search, bitmaps = self.index.search, self.bitmaps
        arguments = setting["top"], setting["scored"], setting["leaves"]

        def nearest(query, require):
            ids = search(query, *arguments)[0]
            if require:
                ids = ids[bitmaps.passing(require)[ids >> 3] >> (ids & 7) & 1 == 1]
            return ids[:TOP]

        return nearest

    def batcher(self, setting):
        self.index.set_num_threads(usable_cores())
        arguments = setting["top"], setting["scored"], setting["leaves"]
        return lambda queries: self.index.search_batched_parallel(queries, *arguments)
