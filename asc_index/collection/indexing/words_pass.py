"""The second pass of a build, which makes every face searchable in words."""

from functools import partial

from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.profile import Profile
from asc_index.engine import Engine
from asc_index.progress import Progress


def choose_words(engine: Engine, profile: Profile, wanted: bool) -> None:
    """Have every build describe all faces, or no longer. The vectors stay either way."""
    from asc_index.words.files import verified_paths

    if wanted:
        verified_paths(profile.models_folder)  # refuse now, and not after the first pass

    def choose(catalog: Catalog) -> None:
        meta = catalog.meta
        meta["words"] = meta["words_due"] = wanted
        if profile.models_folder and not meta.get("models_folder"):  # it need not be named again
            meta["models_folder"] = str(profile.models_folder)

    writing(engine, choose)


def wants_words(catalog: Catalog) -> bool:
    return bool(catalog.meta.get("words"))


def is_due(catalog: Catalog) -> bool:
    """Whether a build has not come to the end of this pass. Format 2 did not note that."""
    is_short = catalog.transaction.side_count < catalog.transaction.size
    noted = catalog.meta.get("words_due")
    return wants_words(catalog) and (is_short if noted is None else bool(noted))


def note_due(catalog: Catalog, is_due: bool = True) -> None:
    if wants_words(catalog):
        catalog.meta["words_due"] = is_due


def run_pass(
    engine: Engine, profile: Profile, workers: int | None, progress: Progress
) -> tuple[int, int]:
    """Describe the faces that lack a vector, and count those done and those left."""
    from asc_index.collection.words.describe import describe_all

    counts = describe_all(engine, profile, workers, progress)
    with reading(engine) as catalog:
        was_due = is_due(catalog)
    if was_due:
        writing(engine, partial(note_due, is_due=False))
    return counts
