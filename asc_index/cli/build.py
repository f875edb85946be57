"""`asc-index build`."""

import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.models import fetch_with_progress
from asc_index.cli.options import (
    DEFAULT_INDEX,
    DeviceOption,
    JsonOption,
    ModelsOption,
    SchedulerOption,
    TimeoutOption,
    WorkersOption,
    count_of,
    print_json,
    printable,
    progress_bars,
    say,
)
from asc_index.cli.settings import (
    BinningOption,
    CroppedOption,
    DescriptorOption,
    MinFaceOption,
    PresetOption,
    RecognizerOption,
    SetOption,
    chosen_settings,
)
from asc_index.errors import InputError, ModelError

if TYPE_CHECKING:
    from asc_index import BuildReport, Index, Settings

_LISTED = 10

NewIndexOption = Annotated[
    Path | None,
    typer.Option(
        "--index",
        envvar="ASC_INDEX",
        metavar="DIR",
        help=f"The index's folder.  [default: {DEFAULT_INDEX}]",
    ),
]


def build(
    photos: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PHOTOS", help="Folders or files.  [default: those given before]"),
    ] = None,
    index: NewIndexOption = None,
    preset: PresetOption = None,
    workers: WorkersOption = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Skip these files or folders, now and in later builds."),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete photos that are gone, naming their annotations.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count what would change, and change nothing.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Read the unreadable files again.")
    ] = False,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Move the index to this release's models.")
    ] = False,
    words: Annotated[
        bool | None,
        typer.Option(
            "--words/--no-words", help="Also make every face searchable in words, now and later."
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    timeout: TimeoutOption = 60,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Make a new index that takes share I (from 0) of N."),
    ] = None,
    min_face: MinFaceOption = None,
    cropped: CroppedOption = None,
    binning: BinningOption = None,
    descriptor: DescriptorOption = None,
    assignments: SetOption = None,
    recognizer: RecognizerOption = None,
    device: DeviceOption = None,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index the faces in photos. Run it again to take in what has changed.

    \b
    Examples:
      asc-index build ~/Pictures --exclude 'screenshots'
      asc-index build /mnt/scans --index ~/scans.asc --min-face 30
      asc-index build --preset sface
    """
    if scheduler and workers:
        raise typer.BadParameter("with --scheduler, the cluster decides the number of workers")
    share = None if shard is None else _parse_shard(shard)
    from asc_index import Index, Settings
    from asc_index.engine import is_index
    from asc_index.modelstore.sessions import check_device

    if scheduler is None:  # else the workers check it
        check_device(device)
    runner = None
    if scheduler:
        from asc_index.cluster import DaskRunner

        runner = DaskRunner(scheduler, timeout=timeout, notify=say)

    def with_options(base: Settings) -> Settings:
        return chosen_settings(
            base,
            preset=preset,
            min_face=min_face,
            cropped=cropped,
            binning=binning,
            descriptor=descriptor,
            assignments=assignments,
            recognizer=recognizer,
        )

    with ExitStack() as stack:
        folder = index or DEFAULT_INDEX
        if is_index(folder):
            opened = stack.enter_context(Index.open(folder, models=models))
            if share not in (None, opened.share):
                raise InputError(f"{folder} was not made as shard {shard}: name a new index")
        else:
            check_new_index(index, photos or [])
            if words and not dry_run:
                from asc_index.pipeline.inventory import require_words

                require_words(models)
            settings = with_options(Settings(first_preset(preset, models, may_ask=not dry_run)))
            if dry_run:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "faces.asc")
            opened = stack.enter_context(create_index(folder, settings, models, dry_run, share))
        with progress_bars() as bar:
            report = opened.add(
                photos or [],
                workers=workers,
                exclude=exclude,
                prune=prune,
                dry_run=dry_run,
                retry_failed=retry_failed,
                settings=with_options(opened.profile.settings),
                upgrade=upgrade,
                device=device,
                runner=runner,
                words=words,
                progress=partial(bar, "Indexing"),
                words_progress=partial(bar, "Faces are searchable. Describing them for words"),
            )
    if report.excluded and not exclude:
        say(f"Left out, as before: {' '.join(report.excluded)}. To lift that: --exclude ''")
    _show(report, dry_run, as_json)


def _parse_shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
        raise typer.BadParameter(f"--shard takes 0/4, 1/4, 2/4 and so on, not {text!r}")
    return int(number), int(count)


def check_new_index(index: Path | None, photos: list[Path]) -> None:
    """Refuse before anything is created. `index` is None if the user named no place."""
    from asc_index.collection.build.roots import require_photos
    from asc_index.collection.location import refuse_inside, refuse_network

    folder = index or DEFAULT_INDEX
    if not photos:
        raise InputError(f"there is no index at {folder} yet: name a folder of photos to start one")
    for path in photos:
        require_photos(path)
    refuse_network(folder)
    if index is None:
        refuse_inside(folder, photos)


def first_preset(preset: str | None, models: Path | None, may_ask: bool = True) -> str:
    """The preset of a new index. On a terminal, offer to fetch the files that it lacks."""
    from asc_index.pipeline import default_preset
    from asc_index.pipeline.models import existing_models_folder, fetched_files
    from asc_index.pipeline.registry import BEST_FIRST

    wanted, folder = (preset or BEST_FIRST[0]).lower(), existing_models_folder(models)
    lacking = [file for file in fetched_files(wanted) if not file.locate(folder)]
    if lacking and may_ask and sys.stdin.isatty() and sys.stderr.isatty():
        megabytes = sum(file.size for file in lacking) / 1e6
        say(f"The {wanted} preset needs {megabytes:.0f} MB of model files from their makers.")
        if typer.confirm("Download them now?", default=True, err=True):
            try:
                fetch_with_progress(models, preset=wanted)
            except ModelError as error:
                say(error)
    return wanted if preset else default_preset(models)


def create_index(
    folder: Path,
    settings: "Settings",
    models: Path | None,
    quiet: bool = False,
    share: tuple[int, int] | None = None,
) -> "Index":
    from asc_index import Index
    from asc_index.pipeline import default_preset
    from asc_index.pipeline.registry import ALWAYS_AT_HAND, BEST_FIRST

    created = Index.create(folder, settings=settings, models=models, shard=share)
    if not quiet:
        line = f"New index {folder}, with the {settings.preset} preset."
        if settings.preset == ALWAYS_AT_HAND == default_preset(models):
            line += (
                " It misses about two faces in five of everyday photos, and mistakes more people:"
                f" run 'asc-index models fetch', then build with --preset {BEST_FIRST[0]}."
            )
        say(line)
    return created


def _show(report: "BuildReport", dry_run: bool, as_json: bool) -> None:
    for failure in report.failed:
        say(f"Skipped {failure.path}: {failure.reason}")
    for path in report.offline:
        say(f"Offline: {path} is missing or empty. Its photos stay in the index.")
    if report.undescribed:
        faces = count_of(report.undescribed, "face")
        say(f"Not searchable in words until their photos are back: {faces}.")
    for face in report.dropped:
        say(f"{'Would drop' if dry_run else 'Dropped'} with {face.path}: {face.summary}")
    for face in report.unplaced[:_LISTED]:
        say(f"Not found again in {face.path or 'an edited photo'}: {face.summary}")
    if report.unplaced:
        faces = count_of(len(report.unplaced), "annotated face")
        say(f"Kept for you to place or discard: {faces}. See 'asc-index unplaced list'.")
    if as_json:
        print_json(report.to_dict())
        return
    for path in report.gone[:_LISTED]:
        say(f"Gone: {path}")
    if (more := len(report.gone) - _LISTED) > 0:
        say(f"Gone: {more:,} more; --json lists them all.")
    counts = {
        name: getattr(report, name)
        for name in ("added", "updated", "moved", "unchanged", "missing", "pruned")
    } | {"skipped": len(report.failed)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
    line = f"{'Would be' if dry_run else 'Photos'}: {summary}."
    if not dry_run and (report.added or report.updated):
        line += f" Found {count_of(report.faces, 'face')}."
    if report.faceless:
        line += f" No face in {count_of(report.faceless, 'photo')}."
    if report.described:
        line += f" Made {count_of(report.described, 'face')} searchable in words."
    if report.redated:
        line += f" A new date or place for {count_of(report.redated, 'photo')}."
    if report.paired:
        line += f" Took the JPEG for {count_of(report.paired, 'RAW file')}."
    print(printable(line + _passed_over(report.passed_over)))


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
