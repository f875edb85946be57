"""Where the page was told to keep the index, so that the same command finds it again."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from asc_index.engine import is_index
from asc_index.modelstore.cache import cache_folder, replacing


def note_choice(usual: Path, chosen: Path) -> None:
    with suppress(OSError), replacing(_note(usual)) as file:  # or the page asks again
        file.write(os.fsencode(chosen))


def chosen_instead_of(usual: Path) -> Path:
    """The index that was chosen when `usual` held none, if both are still so; else `usual`."""
    with suppress(OSError):
        if not is_index(usual) and is_index(chosen := Path(os.fsdecode(_note(usual).read_bytes()))):
            return chosen
    return usual


def _note(usual: Path) -> Path:
    name = hashlib.sha256(os.fsencode(usual.absolute())).hexdigest()[:16]
    return cache_folder() / f"index-{name}.path"
