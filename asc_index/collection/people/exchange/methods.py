"""The methods of `People` that carry annotations in and out. Each loads its format when used."""

from collections.abc import Callable
from typing import TextIO

from asc_index.collection.build.roots import PathLike
from asc_index.collection.catalog.tables import reading
from asc_index.collection.people.results import Exported, Imported, no_progress
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.progress import Progress


class Exchange:
    def __init__(self, engine: Engine, profile: Callable[[], Profile]) -> None:
        self._engine = engine
        self._profile = profile

    def export_xmp(
        self,
        folder: PathLike,
        *,
        unconfirmed: bool = False,
        short_names: bool = False,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Exported:
        """Write confirmed names as MWG face regions, into new sidecars or those that are there.

        `unconfirmed` adds the suggestions. `short_names` writes `a.xmp` and not `a.jpg.xmp`.
        `overwrite` replaces a name that another program gave to the same face.
        """
        from asc_index.collection.people.exchange.xmp_export import XmpExport

        self._profile()  # refuses an index of vectors
        job = XmpExport(self._engine, unconfirmed, short_names, overwrite)
        return job.run(folder, progress or no_progress)

    def import_xmp(
        self,
        source: PathLike | None = None,
        *,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Take names from the sidecars and photos at `source`, or else of the whole collection.

        Where the user has said otherwise of a face in this index, that stays, unless `overwrite`.
        """
        from asc_index.collection.people.exchange.xmp_import import XmpImport

        job = XmpImport(self._engine, self._profile(), overwrite)
        return job.run(source, progress or no_progress)

    def export_table(self, file: PathLike | TextIO, *, unconfirmed: bool = False) -> Exported:
        """Write the confirmed names as CSV, a row a face and file. `unconfirmed` adds the rest."""
        from asc_index.collection.people.exchange.name_table import export_table

        profile = self._profile()
        with reading(self._engine) as catalog:
            return export_table(catalog, profile, file, unconfirmed)

    def import_table(
        self, path: PathLike, *, overwrite: bool = False, progress: Progress | None = None
    ) -> Imported:
        """Take names from a spreadsheet of photo and person, with optional box columns.

        A row that is in any doubt is not guessed, but listed in the result's `skipped`.
        """
        from asc_index.collection.people.exchange.claims import NameImport
        from asc_index.collection.people.exchange.name_table import import_table

        job = NameImport(self._engine, self._profile(), overwrite)
        return import_table(job, path, progress or no_progress)

    def export_typed(self) -> bytes:
        """All annotations, as JSON."""
        from asc_index.collection.people.exchange.json_export import export_annotations

        self._profile()  # refuses an index of vectors
        with reading(self._engine) as catalog:
            return export_annotations(catalog)

    def import_typed(
        self,
        data: bytes,
        *,
        name: str = "the file",
        forget: bool = True,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Add what `export_typed` gave, and with `forget`, erase what was forgotten there."""
        from asc_index.collection.people.exchange.json_format import parse_annotations
        from asc_index.collection.people.exchange.json_import import JsonImport

        job = JsonImport(self._engine, self._profile(), overwrite, parse_annotations(data, name))
        return job.run(forget, progress or no_progress)
