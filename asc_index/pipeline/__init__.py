"""A photo in, face records out, through the stages that a preset names.

Importing this package loads no compiled code; each stage is loaded when it is first used.
"""

from asc_index.pipeline.learned_models import fit_models, needs_fitting
from asc_index.pipeline.models import default_preset, gather_models
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.pipeline.preset import Detection, Detector, Embedder, Embeddings, Preset, Setup
from asc_index.pipeline.records import FaceRecord, FoundFace, PhotoRecord
from asc_index.pipeline.registry import register_preset
from asc_index.pipeline.settings import Settings
from asc_index.pipeline.stages import Pipeline

__all__ = [
    "Detection",
    "Detector",
    "Embedder",
    "Embeddings",
    "FaceRecord",
    "FoundFace",
    "PaperSettings",
    "PhotoRecord",
    "Pipeline",
    "Preset",
    "Settings",
    "Setup",
    "default_preset",
    "fit_models",
    "gather_models",
    "needs_fitting",
    "register_preset",
]
