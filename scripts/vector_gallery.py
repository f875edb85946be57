"""The gallery of benchmark_vectors.py: real faces among synthetic people, with attributes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asc_index import Index
from asc_index.geometry import central_face

FACES_A_PERSON = 10
QUERIES_A_PERSON = 3
# The share of faces that have each attribute. The benchmark filters by the first three.
SHARES = (0.5, 0.1, 0.01, 0.7, 0.4, 0.3, 0.3, 0.2, 0.2, 0.15, 0.1, 0.1, 0.05, 0.05, 0.03, 0.02)
ATTRIBUTES = tuple(f"a{number}" for number in range(len(SHARES)))
CORRELATION = 0.7  # between an attribute's score and a direction in the vectors
_COMPONENTS = 8
_SHRINKAGE = 0.5  # of a component's covariance towards the pooled one: real people are few
_BLOCK = 100_000


@dataclass(frozen=True)
class Population:
    """A Gaussian mixture of people's centres, and how one person's faces vary."""

    weights: np.ndarray
    means: np.ndarray
    between: np.ndarray  # a square root of each component's covariance
    within: np.ndarray

    @classmethod
    def fit(cls, faces, people):
        from sklearn.cluster import KMeans

        counts = np.bincount(people)
        centres = np.zeros((len(counts), faces.shape[1]))
        np.add.at(centres, people, faces / counts[people, None])
        offsets = faces - centres[people]
        within = offsets.T @ offsets / (len(faces) - len(counts))
        # A centre measured from few photos holds some of their variation too.
        blur = within * np.mean(1 / counts)
        labels = KMeans(_COMPONENTS, n_init=3, random_state=0).fit_predict(centres)
        groups = [centres[labels == label] for label in range(_COMPONENTS)]
        weights = np.array([len(group) for group in groups]) / len(centres)
        spreads = np.array([np.cov(group.T) for group in groups])
        spreads += _SHRINKAGE * (np.tensordot(weights, spreads, 1) - spreads)
        means = np.array([group.mean(axis=0) for group in groups])
        return cls(
            weights, means, np.array([_root(each - blur) for each in spreads]), _root(within)
        )

    def stretched(self, dim, rng):
        """The same people, with each axis's variance shared among several new ones."""
        own = len(self.within)
        copies = -(-dim // own)
        turn = np.linalg.qr(rng.standard_normal((copies * own, copies * own)))[0][:, :dim]

        def root(matrix):
            return (np.kron(np.eye(copies), matrix) @ turn / copies**0.5).astype(np.float32)

        means = np.tile(self.means, copies) @ turn / copies**0.5
        return Population(
            self.weights, means, np.array([*map(root, self.between)]), root(self.within)
        )

    def sample(self, count, rng):
        return self.faces_of(rng.integers(-(-count // FACES_A_PERSON), size=count), rng)

    def faces_of(self, people, rng):
        """A face for each entry of `people`, who are new ones, numbered from 0."""
        dim = len(self.within)
        components = rng.choice(len(self.weights), people.max() + 1, p=self.weights)
        draws = rng.standard_normal((len(components), dim), np.float32)
        centres = np.empty((len(components), self.within.shape[1]), np.float32)
        for component, (mean, root) in enumerate(zip(self.means, self.between, strict=True)):
            centres[components == component] = draws[components == component] @ root + mean
        faces = centres[people]
        for start in range(0, len(faces), _BLOCK):
            block = faces[start : start + _BLOCK]
            block[:] = unit(
                block + rng.standard_normal((len(block), dim), np.float32) @ self.within
            )
        return faces


def _root(covariance):
    values, axes = np.linalg.eigh(covariance)
    return (axes * np.sqrt(values.clip(min=0))).T.astype(np.float32)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def real_faces(folder):
    """From an index of a folder a person: the vector of each photo's main face, and its folder."""
    with Index.open(folder) as index:
        paths = sorted(
            path for root in index.status().roots for path in Path(root.path).glob("*/*")
        )
        ids, names = [], []
        for path, status in zip(paths, index.file_statuses(paths), strict=True):
            if status.faces:
                main = central_face([face.box for face in status.faces], status.sizes[0]) or 0
                ids.append(status.faces[main].face)
                names.append(path.parent.name)
        return index.get_vectors(ids), np.array(names)


def make_gallery(faces, names, size, dim=None, seed=0):
    """Vectors, their attribute probabilities, and real queries whose people stay in the gallery.

    With another `dim` than the faces', all are synthetic, with the faces' spectrum stretched.
    """
    rng = np.random.default_rng(seed)
    faces, people = unit(faces), np.unique(names, return_inverse=True)[1]
    asked = np.zeros(len(faces), bool)
    for person in range(people.max() + 1):
        own = np.flatnonzero(people == person)
        asked[rng.choice(own, min(len(own) // 2, QUERIES_A_PERSON), replace=False)] = True
    population = Population.fit(faces, people)
    if dim not in (None, faces.shape[1]):
        population = population.stretched(dim, rng)
        faces = population.faces_of(people, rng)
    vectors = np.empty((size, faces.shape[1]), np.float32)
    places = rng.permutation(size)
    real = faces[~asked][:size]
    vectors[places[: len(real)]] = real
    for start in range(len(real), size, _BLOCK):
        block = places[start : start + _BLOCK]
        vectors[block] = population.sample(len(block), rng)
    return vectors, _probabilities(vectors, rng), rng.permutation(faces[asked])


def _probabilities(vectors, rng):
    scores = vectors @ rng.standard_normal((vectors.shape[1], len(SHARES)), np.float32)
    for column, share in zip(scores.T, SHARES, strict=True):
        noise = rng.standard_normal(len(column), np.float32)
        column[:] = CORRELATION * column / column.std() + np.sqrt(1 - CORRELATION**2) * noise
        column[:] = 1 / (1 + np.exp(-3 * (column - np.quantile(column, 1 - share))))
    return scores
