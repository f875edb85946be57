"""Turn a description into a classifier, and score an index's faces or photos with it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.words.stored import held, is_comparable, stored_levels
from asc_index.errors import InputError
from asc_index.words.files import FILES
from asc_index.words.model import shared_model
from asc_index.words.phrase import Phrase, checked_texts
from asc_index.words.scenes import ScenePhrase, scene_levels


def encode(
    text: str | Iterable[str] | None,
    not_text: str | Iterable[str] | None = None,
    models_folder: Path | None = None,
) -> Phrase:
    """What fits every phrase of `text`, and none of `not_text`."""
    wanted, unwanted = checked_texts(text), checked_texts(not_text)
    if not wanted and not unwanted:
        raise InputError("no phrase was given")
    return shared_model(models_folder).classifier(wanted, unwanted)


def encode_scene(
    scene: Iterable[str], not_scene: Iterable[str], models_folder: Path | None
) -> ScenePhrase:
    """The same for whole photos."""
    wanted, unwanted = checked_texts(scene), checked_texts(not_scene)
    return shared_model(models_folder).scene_phrase(wanted, unwanted)


def warm_up(models_folder: Path | None) -> None:
    """Load the text side if its files are here, so that the first search is quick."""
    if all(file.locate(models_folder) for file in FILES):
        encode("a face", None, models_folder)


def phrase_scores(catalog: Catalog, phrase: Phrase, ids: np.ndarray) -> np.ndarray:
    """How likely each face is to fit; NaN for one that is not described."""
    scores = np.full(len(ids), np.nan, np.float32)
    if is_comparable(catalog):
        scores = phrase.from_products(catalog.reader.side_products(phrase.weights, ids))
    others = np.flatnonzero(np.isnan(scores))
    if found := held(catalog, ids[others]):
        vectors = np.stack([each.vector for each in found.values()])
        scores[others[list(found)]] = phrase.probabilities(vectors)
    return scores


def scene_scores(catalog: Catalog, phrase: ScenePhrase, ids: np.ndarray) -> np.ndarray:
    """How likely each photo is to fit, by the id of its row; NaN for one that is not described."""
    levels = stored_levels(catalog, ids)
    products = np.full((len(ids), len(phrase.vectors)), np.nan)
    others = np.flatnonzero(np.isnan(levels))
    if len(others) < len(ids) and (annex := catalog.reader.annex):
        products = annex.side_products(phrase.vectors, ids)
    if found := held(catalog, ids[others]):
        vectors, places = np.stack([each.vector for each in found.values()]), others[list(found)]
        products[places], levels[places] = vectors @ phrase.vectors.T, scene_levels(vectors)
    return phrase.from_products(products, levels)
