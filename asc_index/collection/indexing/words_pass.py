"""The second pass of a build, which makes every photo and face searchable in words."""

from functools import partial

from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle.photo_rows import drop_overviews
from asc_index.collection.report import BuildReport
from asc_index.engine import Engine
from asc_index.progress import Progress


def choose_words(engine: Engine, profile: Profile, wanted: bool) -> None:
    """Have every build describe all photos and faces, or no longer. The vectors stay."""
    from asc_index.words.files import verified_paths

    if wanted:
        verified_paths(profile.models_folder)  # refuse now, and not after the first pass

    def choose(catalog: Catalog) -> None:
        meta = catalog.meta
        meta["words"] = meta["words_due"] = wanted
        if not wanted:
            drop_overviews(catalog)
        if profile.models_folder and not meta.get("models_folder"):  # it need not be named again
            meta["models_folder"] = str(profile.models_folder)

    writing(engine, choose)


def is_due(catalog: Catalog) -> bool:
    """Whether a build has not come to the end of this pass. Format 2 did not note that."""
    is_short = catalog.transaction.side_count < catalog.transaction.size
    noted = catalog.meta.get("words_due")
    return catalog.wants_words and (is_short if noted is None else bool(noted))


def note_due(catalog: Catalog, is_due: bool = True) -> None:
    if catalog.wants_words:
        catalog.meta["words_due"] = is_due


def run_pass(
    engine: Engine, profile: Profile, workers: int | None, progress: Progress, report: BuildReport
) -> None:
    """Describe what lacks a vector, and count in `report` what is done and what is left."""
    from asc_index.collection.words.describe import describe_all

    photos, faces = describe_all(engine, profile, workers, progress)
    report.described_photos, report.undescribed_photos = photos
    report.described, report.undescribed = faces
    with reading(engine) as catalog:
        was_due = is_due(catalog)
    if was_due:
        writing(engine, partial(note_due, is_due=False))


def rest() -> None:
    from asc_index.words.model import unload_image_sides

    unload_image_sides()
