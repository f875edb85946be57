"""Take the server's paths out of what the holder of a link gets. A photo keeps its file name."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from asc_index.collection.search.hits import Hit

# Any whole path, and not only the server's own: or an echo would confirm a guess at those.
_PATH = re.compile(r"""(?:^|[\s'"(=])(?:/|[A-Za-z]:[\\/]|\\\\)\S""")
_WITHHELD = "the server cannot do that now; its owner can see why"
_UNREADABLE = "the file is offline, or cannot be read"
# The other errors are about the machine, and may name a folder in any form.
_ABOUT_THE_REQUEST = {
    "DifferentPeopleError",
    "ImageError",
    "InputError",
    "NoFaceError",
    "NotAllowedError",
    "NotFoundError",
    "RequestError",
    "UnknownAttributeError",
}
_NO_MODEL = "the server lacks a model for that, which its owner can download"
_OPEN_REMEDIES = {"choose_place", "same_person"}  # the others are for the owner to apply
# What people wrote is shown as they wrote it.
_WRITTEN = {"by", "caption", "name", "person", "summary"}


def redacted_json(body: bytes) -> bytes:
    return json.dumps(json.loads(body, object_hook=_redacted), separators=(",", ":")).encode()


def redacted_hits(hits: Iterable[Hit]) -> list[Hit]:
    """For a table or a list."""
    return [replace(h, path=os.path.basename(h.path), paths=_file_names(h.paths)) for h in hits]


def _file_names(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(os.path.basename, paths)))


def _redacted(fields: dict[str, Any]) -> dict[str, Any]:
    if "detail" in fields and (kind := fields.get("kind")) and kind not in _ABOUT_THE_REQUEST:
        return {"detail": _NO_MODEL if kind == "ModelError" else _WITHHELD, "kind": kind}
    if "detail" in fields and fields.get("remedy", {}).get("action") not in _OPEN_REMEDIES:
        fields.pop("remedy", None)
    for name, value in fields.items():
        if isinstance(value, str):
            if name == "path":
                fields[name] = os.path.basename(value)
            elif name not in _WRITTEN and _is_telling(value):
                fields[name] = _UNREADABLE if name == "reason" else _WITHHELD
        elif name == "paths" and isinstance(value, list):
            fields[name] = _file_names(value)
        elif isinstance(value, list):
            fields[name] = [each for each in value if not _is_telling(each)]
    return fields


def _is_telling(value: object) -> bool:
    is_text = isinstance(value, str) and not value.startswith("data:image/")
    return is_text and bool(_PATH.search(str(value)))
