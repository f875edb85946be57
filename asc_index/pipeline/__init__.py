"""The presets and their models: a photo in, face records out.

Importing this package loads no compiled code; each stage is loaded when it is first used.
"""

from asc_index.modelstore.fetched import fetch_models
from asc_index.pipeline.fitting import fit_models, needs_fitting
from asc_index.pipeline.models import default_preset, gather_models
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.pipeline.records import FaceRecord, PhotoRecord
from asc_index.pipeline.settings import PRESETS, Settings
from asc_index.pipeline.stages import Pipeline

__all__ = [
    "PRESETS",
    "FaceRecord",
    "PaperSettings",
    "PhotoRecord",
    "Pipeline",
    "Settings",
    "default_preset",
    "fetch_models",
    "fit_models",
    "gather_models",
    "needs_fitting",
]
