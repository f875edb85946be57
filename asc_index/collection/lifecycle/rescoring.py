"""Give stored faces the scores of a newer model that reads their crops."""

from asc_index.collection.catalog.catalog import Catalog
from asc_index.pipeline import Pipeline


def rescore_crops(catalog: Catalog, pipeline: Pipeline) -> None:
    """Also of faces that may come back. One whose crop is lost keeps its scores."""
    if model := pipeline.flaw_model:
        for face in (*catalog.writer.ids().tolist(), *catalog.shelved.keys()):
            entry, seen = catalog.faces[face], (catalog.sound_crop(face), catalog.appearance[face])
            scores = model.revised(pipeline.attribute_names, entry.probabilities, *seen)
            catalog.faces[face] = entry._replace(probabilities=scores)
