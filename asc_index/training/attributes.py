"""Train attributes-PRESET.npz from photos, a table of labels, and SigLIP as a teacher."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from asc_index.attributes.names import CORE_ATTRIBUTES, OPPOSITES, OPTIONAL_ATTRIBUTES, resolve
from asc_index.errors import InputError
from asc_index.evaluation.datasets import spread_sample
from asc_index.geometry import Box
from asc_index.modelstore.archive import pack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.face_views import without_colour
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.progress import Progress
from asc_index.tables import read_attribute_table
from asc_index.training.attribute_learning import AttributeScore, Marks, learn_attributes
from asc_index.training.sampling import list_photos, measure_photos, photo_folds, write_model
from asc_index.training.teacher import describe_heads, fit_teacher
from asc_index.words.model import WordModel

MOST_PHOTOS = 20_000  # more would cost memory and add little; a larger table is sampled evenly
_FEWEST_FACES = 50
_FOLDS = 5


def train_attributes(
    photos: Path,
    table: Path,
    out: Path,
    settings: Settings,
    *,
    columns: Sequence[str] = (),
    marked_share: float = 1.0,
    words: bool = False,
    typical: Path | None = None,
    precision: float = 0.0,
    models: ModelsDir = None,
    progress: Progress | None = None,
) -> tuple[Path, list[AttributeScore]]:
    """Write a preset's attribute model into `out`, from photos and a table with a row for each.

    It learns the usual attributes that the table has, or else exactly `columns`. `marked_share` is
    the share of the true positives that the table marks, if it marks only the clearest. With
    `words`, SigLIP fills the empty cells. Thresholds are set on the photos in the folder `typical`,
    high enough to reach `precision`.
    """
    if not 0.1 <= marked_share <= 1:
        raise InputError(f"the marked share must lie from 0.1 to 1, not {marked_share}")
    if not 0 <= precision <= 1:
        raise InputError(f"the precision must lie from 0 to 1, not {precision}")
    paths, marks = _read_marks(list_photos(photos), table, columns, marked_share, words)
    folder = (typical or photos).resolve()
    is_typical = np.array([path.parent.resolve().is_relative_to(folder) for path in paths], bool)
    if typical and not is_typical.any():
        raise InputError(f"{typical} holds none of the photos that {table} lists")

    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    siglip = WordModel(pipeline.setup.folder) if words else None
    places, boxes, regions = measure_regions(pipeline, paths, progress)
    if len(places) < _FEWEST_FACES:
        raise InputError(
            f"{photos} shows {len(places)} listed faces; training needs {_FEWEST_FACES}"
        )
    teacher = None
    if siglip:
        vectors = describe_heads(siglip, paths, dict(zip(places, boxes, strict=True)), progress)
        teacher = fit_teacher(siglip, vectors, marks.names, marks.labels)
        marks = replace(marks, labels=teacher.labels(vectors, marks.labels))
    marks = replace(marks, typical=is_typical).select(places, keep_all=bool(columns))
    folds = photo_folds([paths[place] for place in places], _FOLDS)
    arrays, scores = learn_attributes(regions, marks, folds, bool(columns), precision)
    if teacher:
        arrays |= teacher.arrays([score.name for score in scores if score.is_kept])
    return write_model(out, str(pipeline.preset.attributes), pack_arrays(arrays)), scores


def measure_regions(
    pipeline: Pipeline, paths: Sequence[Path], progress: Progress | None
) -> tuple[np.ndarray, list[Box], list[np.ndarray]]:
    """The places of the photos with a face, its box, and the regions for `learn_attributes`."""

    def measure(face: FoundFace) -> tuple[Box, list[np.ndarray]]:
        grey = replace(face, pixels=without_colour(face.pixels))
        both = (pipeline.regions(each) for each in (face, grey))
        return face.box, [np.array(pair, np.float16) for pair in zip(*both, strict=True)]

    places, faces = measure_photos(pipeline, paths, measure, progress)
    regions = zip(*(regions for _, regions in faces), strict=True)
    return places, [box for box, _ in faces], [np.stack(region, axis=1) for region in regions]


def _read_marks(
    paths: list[Path], table: Path, columns: Sequence[str], share: float, with_empty_rows: bool
) -> tuple[list[Path], Marks]:
    rows = read_attribute_table(table)
    if not (rows.values < 0).any():
        rows = replace(rows, labels=rows.values)  # probabilities say more than yes and no
    usual = [name for name in CORE_ATTRIBUTES + OPTIONAL_ATTRIBUTES if name in rows.names]
    names = list(dict.fromkeys(resolve(name, rows.names) for name in columns)) or usual
    if not names:
        raise InputError(
            f"{table} has none of the usual attributes: name its columns with --column"
        )
    labels = rows.labels_for(paths, names)
    opposites = np.full_like(labels, np.nan)
    for column, name in enumerate(names):
        if share < 1 and OPPOSITES.get(name) in rows.names:
            opposites[:, column] = rows.labels_for(paths, [OPPOSITES[name]])[:, 0].round()
    listed = np.flatnonzero(~np.isnan(labels).all(axis=1))
    if with_empty_rows:
        listed = np.unique([place for place in rows.rows.locate(paths) if place is not None])
    listed = np.array(spread_sample(listed, MOST_PHOTOS), int)
    marks = Marks(tuple(names), labels[listed], opposites[listed], share)
    return [paths[place] for place in listed], marks
