"""Which drive a folder is on, and the places where an index would not be safe."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from asc_index.collection.arguments import PathLike
from asc_index.collection.media.walk import relative_to
from asc_index.errors import StoreError

# LMDB's locks and memory map are not kept coherent over these.
_NETWORK_FILE_SYSTEM = re.compile(
    r"9p|afpfs|afs|cifs|davfs|lustre|ncpfs|nfs\d?|smb\w*|vboxsf|webdav"
    r"|(fuse\.)?(ceph.*|gcsfuse|glusterfs|gvfsd-fuse|rclone|s3fs|sshfs)",
    re.IGNORECASE,
)


def _suggestion() -> str:
    return f"choose a local folder, such as --index {Path.home() / 'faces.asc'}"


def is_on_network(folder: PathLike) -> bool:
    import psutil

    path = os.path.realpath(folder)
    if path.startswith("\\\\"):  # a Windows share, named directly or behind a drive letter
        return True
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if relative_to(path, mount.mountpoint) is not None]
    # Of two mounts at one point, the later hides the earlier.
    nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and bool(_NETWORK_FILE_SYSTEM.fullmatch(nearest.fstype))


def mounts_under(folder: str) -> list[bytes]:
    """The folders at which other drives are mounted now, by their paths under `folder`."""
    import psutil

    points = (mount.mountpoint for mount in psutil.disk_partitions(all=True))
    return list(filter(None, (relative_to(point, folder) for point in points)))


def refuse_network(folder: PathLike) -> None:
    if is_on_network(folder):
        raise StoreError(
            f"{folder} is on a network file system, where an index is not safe: {_suggestion()}"
        )


def refuse_inside(folder: PathLike, photo_folders: Iterable[PathLike]) -> None:
    """For an index whose place the user did not choose."""
    for photos in photo_folders:
        if relative_to(os.path.realpath(folder), os.path.realpath(photos)) is not None:
            raise StoreError(
                f"{folder} would lie inside the photo folder {photos}: {_suggestion()}"
            )
