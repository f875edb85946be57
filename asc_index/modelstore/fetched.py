"""The models that are not ours to ship: where they are, and where their maker serves them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from asc_index.errors import ModelError
from asc_index.modelstore.cache import cache_folder, remembered

_LARGE_BYTES = 100_000_000
_HUB = "https://huggingface.co/"


@dataclass(frozen=True)
class FetchedFile:
    """A file that its maker serves at `url`. The size and hash are of the unpacked bytes."""

    name: str
    size: int
    sha256: str
    url: str
    subfolder: str = ""  # where it is put, if other makers use the same name
    option: str = ""  # what 'models fetch' needs to fetch it

    @property
    def is_packed(self) -> bool:
        return self.url.endswith(".bz2")

    def address(self, mirror: str | None = None) -> str:
        """A `mirror` is one folder of files. `$HF_ENDPOINT` is a mirror of the whole hub."""
        if mirror:
            return f"{mirror.rstrip('/')}/{self.url.rpartition('/')[2]}"
        if (hub := os.environ.get("HF_ENDPOINT")) and self.url.startswith(_HUB):
            return f"{hub.rstrip('/')}/{self.url.removeprefix(_HUB)}"
        return self.url

    def unfinished_in(self, folder: Path) -> Path:
        """Where its download gathers, as the server sends it."""
        return folder / self.subfolder / f".{self.name}.download"

    def bytes_begun(self, folder: Path) -> int:
        """How much of it an unfinished download holds."""
        try:
            return min(self.unfinished_in(folder).stat().st_size, self.size - 1)
        except OSError:
            return 0

    def locate(self, models_dir: Path | None) -> Path | None:
        """The copy in `models_dir`, else the one in the cache. Its bytes are not checked."""
        folders = [cache_folder()] if models_dir is None else [models_dir, cache_folder()]
        return next((path for folder in folders if (path := self.within(folder)).is_file()), None)

    def within(self, folder: Path) -> Path:
        """Its place in a folder. Outside its subfolder, a file of another size is not ours."""
        own, bare = folder / self.subfolder / self.name, folder / self.name
        is_bare = not own.is_file() and bare.is_file() and bare.stat().st_size == self.size
        return bare if is_bare else own

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file. A large one is hashed once, until it changes."""
        if not path.is_file() or (status := path.stat()).st_size != self.size:
            return False

        def digest() -> bytes:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()

        if self.size < _LARGE_BYTES:
            return digest().hex() == self.sha256
        stamp = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        return remembered(f"hashes/{self.name}-{stamp}", digest).hex() == self.sha256

    def verified_path(self, models_dir: Path | None) -> Path:
        """Locate the file and check it, or say how to get it."""
        path, command = self.locate(models_dir), f"asc-index models fetch {self.option}".strip()
        if path is None:
            where = "" if models_dir is None else f" from {models_dir}"
            name = Path(self.subfolder, self.name)
            raise ModelError(f"{name} is missing{where}: run '{command}', or {self.by_hand()}")
        if not self.is_at(path):
            fault = "is cut short" if path.stat().st_size < self.size else "is not the right file"
            folder = "" if path == self.within(cache_folder()) else f" --models {models_dir}"
            raise ModelError(f"{path} {fault}: replace it with '{command}{folder}'")
        return path

    def by_hand(self) -> str:
        verb = "unpack" if self.is_packed else "download"
        return f"{verb} {self.address()} into a folder and name it with --models"
