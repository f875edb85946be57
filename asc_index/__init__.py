"""Search photos by example face, by facial attributes, or both."""

import importlib
from typing import TYPE_CHECKING, Any

from asc_index.errors import (
    AscIndexError,
    ClusterError,
    DamagedIndexError,
    ImageError,
    IndexLockedError,
    InputError,
    MissingExtraError,
    ModelError,
    NoFaceError,
    NotAnIndexError,
    NotFoundError,
    StoreError,
    UnknownAttributeError,
)
from asc_index.geometry import Box

if TYPE_CHECKING:
    from asc_index.collection.build.report import BuildReport
    from asc_index.collection.index import Index, search_indexes
    from asc_index.collection.search.hits import Face, Hit
    from asc_index.evaluation.results import Evaluation
    from asc_index.evaluation.run import evaluate
    from asc_index.pipeline import Settings

# Loaded at first use, so that `--help` does not wait for NumPy.
_LAZY = {
    "BuildReport": "collection.build.report",
    "Evaluation": "evaluation.results",
    "Face": "collection.search.hits",
    "Hit": "collection.search.hits",
    "Index": "collection.index",
    "Settings": "pipeline",
    "evaluate": "evaluation.run",
    "search_indexes": "collection.index",
}

__all__ = [
    "AscIndexError",
    "Box",
    "BuildReport",
    "ClusterError",
    "DamagedIndexError",
    "Evaluation",
    "Face",
    "Hit",
    "ImageError",
    "Index",
    "IndexLockedError",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "NoFaceError",
    "NotAnIndexError",
    "NotFoundError",
    "Settings",
    "StoreError",
    "UnknownAttributeError",
    "evaluate",
    "search_indexes",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
