"""Search photos by example face, by facial attributes, or both."""

import importlib
from typing import TYPE_CHECKING, Any

from asc_index.errors import (
    AscIndexError,
    ClusterError,
    DamagedIndexError,
    DifferentPeopleError,
    ImageError,
    IndexLockedError,
    InputError,
    MissingExtraError,
    ModelError,
    NoFaceError,
    NotAllowedError,
    NotAnIndexError,
    NotFoundError,
    StoreError,
    UnknownAttributeError,
)
from asc_index.geometry import Box

if TYPE_CHECKING:
    from asc_index.collection.index import Index
    from asc_index.collection.report import BuildReport
    from asc_index.collection.search.access import search_indexes
    from asc_index.collection.search.album import copy_photos, link_photos, zip_photos
    from asc_index.collection.search.hits import Appearance, Face, Hit
    from asc_index.collection.search.query import Companion
    from asc_index.collection.search.results import Hits
    from asc_index.collection.unindexed import Comparison, DescribedFace, compare, describe
    from asc_index.evaluation.results import Evaluation
    from asc_index.evaluation.run import evaluate
    from asc_index.pipeline import Settings

# Loaded at first use, so that `--help` does not wait for NumPy.
_LAZY = {
    "BuildReport": "collection.report",
    "Companion": "collection.search.query",
    "Comparison": "collection.unindexed",
    "DescribedFace": "collection.unindexed",
    "Evaluation": "evaluation.results",
    "Appearance": "collection.search.hits",
    "Face": "collection.search.hits",
    "Hit": "collection.search.hits",
    "Hits": "collection.search.results",
    "Index": "collection.index",
    "Settings": "pipeline",
    "compare": "collection.unindexed",
    "copy_photos": "collection.search.album",
    "describe": "collection.unindexed",
    "evaluate": "evaluation.run",
    "link_photos": "collection.search.album",
    "zip_photos": "collection.search.album",
    "search_indexes": "collection.search.access",
}

__all__ = [
    "Appearance",
    "AscIndexError",
    "Box",
    "BuildReport",
    "ClusterError",
    "Companion",
    "Comparison",
    "DamagedIndexError",
    "DescribedFace",
    "DifferentPeopleError",
    "Evaluation",
    "Face",
    "Hit",
    "Hits",
    "ImageError",
    "Index",
    "IndexLockedError",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "NoFaceError",
    "NotAllowedError",
    "NotAnIndexError",
    "NotFoundError",
    "Settings",
    "StoreError",
    "UnknownAttributeError",
    "compare",
    "copy_photos",
    "describe",
    "evaluate",
    "link_photos",
    "search_indexes",
    "zip_photos",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
