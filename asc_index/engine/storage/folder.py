"""The index folder: a pointer file, its locks and one LMDB environment a generation."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from asc_index.engine.storage.locks import LOCK_FILES, WRITER, WriterLock
from asc_index.errors import (
    DamagedIndexError,
    IndexLockedError,
    NotAnIndexError,
    StoreError,
)

FORMAT = 3
POINTER = "current.json"
_NEXT_POINTER = "current.json.next"
_GENERATION = "generation-"
TRASH = "trash-"
_LEFT_BY_FILE_MANAGERS = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


def damage_to(folder: object, cause: str) -> DamagedIndexError:
    return DamagedIndexError(f"{folder} is damaged: {cause}; run 'asc-index repair'")


def generation_path(folder: Path, generation: int) -> Path:
    return folder / f"{_GENERATION}{generation}"


def is_index(folder: str | os.PathLike[str]) -> bool:
    """Whether `folder` claims to be an index, sound or not."""
    return os.path.isfile(os.path.join(folder, POINTER))


def read_pointer(folder: Path) -> int:
    """The current generation. Refuses a newer format before anything else is opened."""
    try:
        with open(folder / POINTER, "rb") as file:
            text = file.read(65536)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        if not folder.exists():
            raise NotAnIndexError(
                f"there is no index at {folder}: name one with --index, or build one"
            ) from None
        if any(folder.glob(f"{_GENERATION}*/data.mdb")) and not _is_vacant(folder):
            raise damage_to(folder, f"{POINTER} is missing") from None
        raise NotAnIndexError(f"{folder} is not an index") from None
    except OSError as error:
        raise StoreError(f"cannot read the index {folder}: {error.strerror}") from error
    try:
        pointer = json.loads(text)
        if pointer["format"] > FORMAT:
            raise StoreError(
                f"{folder} has format {pointer['format']}, newer than the format {FORMAT} that "
                "this version reads: upgrade asc-index"
            )
        if pointer["format"] >= 1 and type(pointer["generation"]) is int:
            return pointer["generation"]
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise damage_to(folder, f"{POINTER} cannot be understood")


def surviving_generation(folder: Path) -> int | None:
    """The current generation, even if the pointer is damaged."""
    names = (path.parent.name.removeprefix(_GENERATION) for path in folder.glob("*/data.mdb"))
    present = [int(name) for name in names if name.isdecimal()]
    with contextlib.suppress(DamagedIndexError):
        if (named := read_pointer(folder)) in present:
            return named
    unfinished = (folder / _NEXT_POINTER).exists()
    return (min if unfinished else max)(present, default=None)


def restore_pointer(folder: Path, generation: int) -> None:
    with contextlib.suppress(DamagedIndexError):
        if read_pointer(folder) == generation:
            return
    write_pointer(folder, generation)


def _stage_pointer(folder: Path, generation: int, format: int) -> None:
    pointer = json.dumps({"format": format, "generation": generation}) + "\n"
    write_private_file(folder / _NEXT_POINTER, pointer.encode())


def _switch_pointer(folder: Path) -> None:
    os.replace(folder / _NEXT_POINTER, folder / POINTER)
    _sync_folder(folder)


def write_pointer(folder: Path, generation: int) -> None:
    """Name a generation that exists, and shut out the releases that predate this format."""
    try:
        _stage_pointer(folder, generation, FORMAT)
        _switch_pointer(folder)
    except OSError as error:
        raise StoreError(f"cannot write to {folder}: {error.strerror}") from error


def publish_generation(
    folder: Path, generation: int, fill: Callable[[Path], None], format: int = FORMAT
) -> None:
    """Have `fill` write a generation, then make it current in one atomic step."""
    path = generation_path(folder, generation)
    try:
        # Written first, the next pointer also marks a first generation as unfinished.
        _stage_pointer(folder, generation, format)
        path.mkdir(mode=0o700)
        fill(path)
        _sync_folder(path)
        _sync_folder(folder)
    except BaseException:
        shutil.rmtree(path, ignore_errors=True)
        (folder / _NEXT_POINTER).unlink(missing_ok=True)
        raise
    _switch_pointer(folder)


def clear_leftovers(folder: Path, current: int | None) -> list[str]:
    """Remove all generations but `current`, and name those that the system would not let go."""
    for path in folder.glob(f"{_GENERATION}*"):
        if current is None or path != generation_path(folder, current):
            # A reader about to open it must find it whole or gone, or LMDB would make new files.
            with contextlib.suppress(OSError):
                path.rename(folder / f"{TRASH}{os.urandom(4).hex()}")
    for path in folder.glob(f"{TRASH}*"):
        shutil.rmtree(path, ignore_errors=True)
    (folder / _NEXT_POINTER).unlink(missing_ok=True)
    return leftovers(folder, current)


def leftovers(folder: Path, current: int | None) -> list[str]:
    """The generations other than `current`: one that is being written, or what a kill left."""
    names = {name for name in os.listdir(folder) if name.startswith((_GENERATION, TRASH))}
    return sorted(names - {f"{_GENERATION}{current}"})


def create_folder(folder: Path, fill: Callable[[Path], None], format: int = FORMAT) -> None:
    """Make a whole index at `folder`, which is absent or empty, or leave none."""
    in_place = folder.exists()
    site = folder if in_place else folder.with_name(f".{folder.name}.unfinished")
    try:
        if in_place:
            _require_vacant(folder)
        site.mkdir(mode=0o700, parents=True, exist_ok=True)
        with WriterLock.of(site).held(patience=0):
            if in_place:
                _require_vacant(folder)
                with contextlib.suppress(PermissionError):  # someone else's folder
                    folder.chmod(0o700)
            (site / POINTER).unlink(missing_ok=True)
            clear_leftovers(site, None)
            publish_generation(site, 1, fill, format)
        if not in_place:
            site.rename(folder)
            _sync_folder(folder.parent)
    except BaseException as error:
        if not in_place and not isinstance(error, IndexLockedError):
            shutil.rmtree(site, ignore_errors=True)
        if isinstance(error, OSError):
            raise StoreError(f"cannot create an index at {folder}: {error.strerror}") from error
        raise


def _is_vacant(folder: Path) -> bool:
    names = set(os.listdir(folder)) - _LEFT_BY_FILE_MANAGERS - set(LOCK_FILES)
    if _NEXT_POINTER in names:
        names -= {_NEXT_POINTER, f"{_GENERATION}1"}
    return all(name.startswith(TRASH) and (folder / WRITER).exists() for name in names)


def _require_vacant(folder: Path) -> None:
    if is_index(folder):
        raise StoreError(f"there is already an index at {folder}")
    if not folder.is_dir() or not _is_vacant(folder):
        raise NotAnIndexError(f"{folder} is not an index, and not an empty folder to make one in")


def write_private_file(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows, and some file systems, cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
