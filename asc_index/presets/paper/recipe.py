"""Which settings a file of dictionaries was made for. Quick to import."""

import json
from typing import Any

from asc_index.modelstore.archive import ModelArrays
from asc_index.pipeline.settings import Settings

DICTIONARIES_FILE = "dictionaries-paper.npz"


def dictionary_recipe(settings: Settings) -> dict[str, Any]:
    """The settings that a set of dictionaries is made for, and cannot serve without."""
    return {
        "descriptor": settings.descriptor,
        "atoms": settings.paper.atoms,
        "dimensions": settings.paper.dimensions,
        "partition": list(settings.paper.segment_attributes),
    }


def has_recipe(arrays: ModelArrays, settings: Settings) -> bool:
    return str(arrays["recipe"]) == json.dumps(dictionary_recipe(settings))
