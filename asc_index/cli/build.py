"""`asc-index build`."""

import json
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_index.cli.common_options import (
    CLUSTER,
    DEFAULT_INDEX,
    DEVICE,
    INDEX_AND_JSON,
    MODELS,
    WORKERS,
    open_index,
)
from asc_index.cli.models import fetch_with_progress
from asc_index.cli.output import first_of, progress_bars, say, show
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.cli.settings import Chosen, chosen_settings, settings_options
from asc_index.display import count_of, plain
from asc_index.errors import InputError, ModelError

if TYPE_CHECKING:
    from asc_index import BuildReport, Index


def _parse_shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
        raise click.BadParameter(f"it takes 0/4, 1/4, 2/4 and so on, not {text!r}")
    return int(number), int(count)


@click.command()
@argument("[PHOTOS]...", "Folders or files.  [default: those given before]", PATH)
@option("--exclude GLOB", "Skip these files or folders, now and in later builds.", multiple=True)
@option("--prune", "Delete photos that are gone, naming their annotations.")
@option("--dry-run", "Count what would change, and change nothing.")
@option("--watch", "Then go on taking in changes, until Ctrl-C.")
@option("--retry-failed", "Read the unreadable files again.")
@option("--upgrade", "Move the index to this release's models.")
@option(
    "--words/--no-words", "Make all photos and faces searchable in words from now on.", default=None
)
@option("--shard I/N", "Make a new index that takes share I (from 0) of N.", _parse_shard)
@settings_options()
@together(CLUSTER, WORKERS, DEVICE, MODELS, INDEX_AND_JSON)
def build(
    photos: tuple[Path, ...],
    exclude: tuple[str, ...],
    dry_run: bool,
    watch: bool,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    timeout: float,
    models: Path | None,
    chosen: Chosen,
    folder: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Index the faces in photos and videos. Run it again to take in what has changed.

    \b
    Examples:
      asc-index build ~/Pictures --exclude 'screenshots'
      asc-index build /mnt/scans --index ~/scans.asc --min-face 30
      asc-index build --preset sface
      asc-index build --watch
    """
    refuse_if(scheduler and options["workers"], "with --scheduler, the cluster sets the workers")
    refuse_if(watch and dry_run, "a dry run cannot watch")
    from asc_index.engine import is_index
    from asc_index.modelstore.sessions import check_device

    if scheduler:
        from asc_index.cluster import DaskRunner

        options["runner"] = DaskRunner(scheduler, timeout=timeout, notify=say)
    else:  # a cluster's workers check their own
        check_device(options["device"])
    if not is_index(folder or DEFAULT_INDEX):
        folder = start_index(folder, photos, models, chosen, shard, options["words"], dry_run)
    index = open_index(folder, models)
    if shard and shard != index.sharding:
        raise InputError(
            f"{index.folder} was not made as shard {shard[0]}/{shard[1]}: name a new index"
        )
    with progress_bars() as bar:
        report = index.add(
            photos,
            exclude=exclude or None,
            dry_run=dry_run,
            settings=chosen_settings(index.profile.settings, **chosen),
            progress=partial(bar, "Indexing"),
            words_progress=partial(
                bar, "Faces are searchable. Describing photos, then faces, for words"
            ),
            **options,
        )
    if report.excluded and not exclude:
        say(f"Still excluded: {' '.join(report.excluded)}. To index those too, give --exclude ''.")
    if watch:
        device = None if scheduler else options["device"]
        _watch(open_index(folder, models, device), report, as_json, options)
    else:
        _say_troubles(as_json, report, dry_run)
        show(as_json, report, _summary(report, dry_run))


def _watch(index: "Index", first: "BuildReport", as_json: bool, options: dict[str, Any]) -> None:
    def tell(report: "BuildReport") -> None:
        _say_troubles(as_json, report, False)
        print(json.dumps(report, default=plain) if as_json else _summary(report, False), flush=True)

    watcher = index.watcher(workers=options["workers"], runner=options.get("runner"))
    with suppress(KeyboardInterrupt):  # the way to end it, and no failure
        tell(first)
        say("Watching for changes. Ctrl-C stops.")
        watcher.run(tell, say)


def start_index(
    named: Path | None,
    photos: tuple[Path, ...],
    models: Path | None,
    chosen: Chosen,
    shard: tuple[int, int] | None = None,
    words: bool | None = None,
    dry_run: bool = False,
) -> Path:
    """Create the index, once nothing can refuse it. A dry run's is in a temporary folder."""
    from asc_index import Index, Settings
    from asc_index.collection.location import refuse_inside, refuse_network
    from asc_index.collection.media.roots import require_photos
    from asc_index.pipeline import default_preset
    from asc_index.pipeline.inventory import require_words
    from asc_index.pipeline.registry import ALWAYS_AT_HAND, BEST_FIRST

    folder = named or DEFAULT_INDEX
    if not photos:
        raise InputError(f"there is no index at {folder} yet: name a folder of photos to start one")
    for path in photos:
        require_photos(path)
    refuse_network(folder)
    if named is None:
        refuse_inside(folder, photos)
    if dry_run:
        temporary = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
        folder = Path(temporary, "faces.asc")
    elif words:
        require_words(models)
    settings = chosen_settings(
        Settings(_first_preset(chosen["preset"], models, may_ask=not dry_run)), **chosen
    )
    Index.create(folder, settings=settings, models=models, shard=shard).close()
    if not dry_run:
        line = f"New index {folder}, with the {settings.preset} preset."
        if settings.preset == ALWAYS_AT_HAND == default_preset(models):
            line += (
                " It misses about two faces in five of everyday photos, and mistakes more people:"
                f" run 'asc-index models fetch', then build with --preset {BEST_FIRST[0]}."
            )
        say(line)
    return folder


def _first_preset(preset: str | None, models: Path | None, may_ask: bool) -> str:
    """The preset of a new index. On a terminal, offer to fetch the files that it lacks."""
    from asc_index.pipeline import default_preset
    from asc_index.pipeline.models import existing_models_folder, fetched_files
    from asc_index.pipeline.registry import BEST_FIRST

    wanted, folder = (preset or BEST_FIRST[0]).lower(), existing_models_folder(models)
    lacking = [file for file in fetched_files(wanted) if not file.locate(folder)]
    if lacking and may_ask and sys.stdin.isatty() and sys.stderr.isatty():
        megabytes = sum(file.size for file in lacking) / 1e6
        say(f"The {wanted} preset needs {megabytes:.0f} MB of model files from their makers.")
        if click.confirm("Download them now?", default=True, err=True):
            try:
                fetch_with_progress(models, preset=wanted)
            except ModelError as error:
                say(error)
    return wanted if preset else default_preset(models)


def _say_troubles(as_json: bool, report: "BuildReport", dry_run: bool) -> None:
    for failure in report.failed:
        say(f"Skipped {failure.path}: {failure.reason}")
    for path in report.offline:
        say(f"Offline: {path} is missing or empty. Its photos stay in the index.")
    if report.undescribed_photos:
        photos = count_of(report.undescribed_photos, "photo")
        say(f"Not searchable by scene until their files are back: {photos}.")
    if report.undescribed:
        faces = count_of(report.undescribed, "face")
        say(f"Not searchable in words until their photos are back: {faces}.")
    for face in report.dropped:
        say(f"{'Would drop' if dry_run else 'Dropped'} with {face.path}: {face.summary}")
    lost = [f"{face.path or 'an edited photo'}: {face.summary}" for face in report.unplaced]
    say(*first_of(lost, "Not found again in "))
    if report.unplaced:
        faces = count_of(len(report.unplaced), "annotated face")
        say(f"Kept for you to place or discard: {faces}. See 'asc-index unplaced list'.")
    if not as_json:
        say(*first_of(report.suppressed, "Kept out what was erased with forget: "))
        say(*first_of(report.gone, "Gone: "))


def _summary(report: "BuildReport", dry_run: bool) -> str:
    counts = {
        name: getattr(report, name)
        for name in ("added", "updated", "moved", "unchanged", "missing", "pruned")
    } | {"skipped": len(report.failed)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
    line = f"{'Dry run, so nothing was changed. ' * dry_run}Photos: {summary}."
    if not dry_run and (report.added or report.updated):
        line += f" Found {count_of(report.faces, 'face')}."
    if report.faceless:
        line += f" No face in {count_of(report.faceless, 'photo')}."
    if report.described_photos:
        line += f" Made {count_of(report.described_photos, 'photo')} searchable by scene."
    if report.described:
        line += f" Made {count_of(report.described, 'face')} searchable in words."
    if report.redated:
        line += f" Found a new date or place for {count_of(report.redated, 'photo')}."
    if report.upgraded:
        line += f" {'Would move' if dry_run else 'Moved'} the index to this release's models."
    if report.regrouped:
        line += f" Grouping it again moved {count_of(report.regrouped, 'face')}."
    if report.paired:
        paired = count_of(report.paired, "RAW file or Live Photo", "RAW files or Live Photos")
        line += f" Indexed the still picture in place of {paired}."
    if report.sound_only:
        line += f" Left out {count_of(report.sound_only, 'file')} with only sound."
    if report.trashed:
        line += f" Left out {count_of(report.trashed, 'photo')} from the trash of Google Photos."
    return " ".join([line + _passed_over(report.passed_over), *report.notes])


def _passed_over(counts: dict[str, int]) -> str:
    from asc_index.imaging.formats import passed_over_kind

    kinds: dict[str, dict[str, int]] = {}
    for suffix, count in sorted(counts.items()):
        kinds.setdefault(str(passed_over_kind(f"a.{suffix}")), {})[suffix] = count
    parts = (
        f"{count_of(sum(own.values()), kind)} ({', '.join(f'{n:,} {s}' for s, n in own.items())})"
        for kind, own in kinds.items()
    )
    return f" Passed over {' and '.join(parts)}." if kinds else ""
