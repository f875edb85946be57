"""Vectors, codewords and attributes in; ids and scores out. docs/engine.md has the design."""

from asc_index.engine.conditions import AnyOf, Between, Condition, Likely, Near, Unknown, Unrated
from asc_index.engine.engine import Engine
from asc_index.engine.search.reader import Reader
from asc_index.engine.spec import CodewordQuery, EngineSpec
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.folder import FORMAT, is_index
from asc_index.engine.storage.writer import Writer
from asc_index.engine.ties import tie_order

__all__ = [
    "FORMAT",
    "AnyOf",
    "Between",
    "CodewordQuery",
    "Condition",
    "Contents",
    "Engine",
    "EngineSpec",
    "Likely",
    "Near",
    "Reader",
    "Unknown",
    "Unrated",
    "Writer",
    "is_index",
    "tie_order",
]
