"""Small indexes with known contents, and plain references to compare the engine with."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from asc_index.engine import Engine, EngineSpec

ATTRIBUTES = ("half", "tenth", "rare")


def unit(vectors):
    vectors = np.asarray(vectors, np.float64)
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def make_people(count, dim=48, seed=0):
    """Like face vectors: a large common mean, uneven axes, and clusters of about ten."""
    rng = np.random.default_rng(seed)
    axes = np.linspace(1, 0.15, dim) ** 2
    centres = rng.normal(size=(count // 10 + 1, dim))
    offsets = centres[rng.integers(len(centres), size=count)] + 0.6 * rng.normal(size=(count, dim))
    scores = 0.7 * offsets[:, :3] / 1.17 + 0.7 * rng.normal(size=(count, 3)) - [0, 1.28, 2.05]
    return unit(offsets * axes + 1), 1 / (1 + np.exp(-scores))


def true_ranking(vectors, probabilities, query, require=None, weights=None):
    """The rows that pass, best first, and their scores."""
    scores = vectors.astype(np.float64) @ unit(query)
    passing = np.ones(len(vectors), bool)
    for name, weight in (weights or {}).items():
        scores += weight * np.nan_to_num(2 * probabilities[:, ATTRIBUTES.index(name)] - 1)
    for name, wanted in (require or {}).items():
        column = probabilities[:, ATTRIBUTES.index(name)]
        passing &= column > 0.5 if wanted else column <= 0.5
    rows = np.flatnonzero(passing)[np.argsort(-scores[passing])]
    return rows, scores[rows]


def fill(folder, vectors, probabilities=None, coded=False, partition=(), **options):
    spec = EngineSpec(vectors.shape[1], attributes=ATTRIBUTES, partition=partition, **options)
    engine = Engine.create(folder, spec, {"notes": {b"first": b"kept"}})
    engine.write(lambda writer: writer.add(np.arange(len(vectors)), vectors, None, probabilities))
    engine.maintain(force_dictionary=coded)
    return engine


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    root = Path(__file__).parents[2]
    return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True, **options)


@pytest.fixture(scope="session")
def kit():
    """The helpers above: test modules cannot import this one."""
    helpers = (unit, make_people, true_ranking, fill, run_python)
    return SimpleNamespace(**{helper.__name__: helper for helper in helpers})


@pytest.fixture
def small(tmp_path):
    """300 rows with no dictionary; a fifth of the probabilities are unknown."""
    vectors, probabilities = make_people(300)
    probabilities[np.random.default_rng(1).random(probabilities.shape) < 0.2] = np.nan
    with fill(tmp_path / "small", vectors, probabilities) as engine:
        yield SimpleNamespace(engine=engine, vectors=vectors, probabilities=probabilities)


@pytest.fixture(scope="session")
def coded_original(tmp_path_factory):
    vectors, probabilities = make_people(6100)
    folder = tmp_path_factory.mktemp("engine") / "coded"
    fill(folder, vectors[:6000], probabilities[:6000], coded=True, partition=("half",)).close()
    return SimpleNamespace(
        folder=folder,
        vectors=vectors[:6000],
        probabilities=probabilities[:6000],
        queries=vectors[6000:],
    )


@pytest.fixture
def coded(coded_original, tmp_path):
    """A private copy of 6,000 rows under a dictionary, and queries that are not among them."""
    with Engine.open(shutil.copytree(coded_original.folder, tmp_path / "coded")) as engine:
        yield SimpleNamespace(**vars(coded_original) | {"engine": engine, "folder": engine.folder})
