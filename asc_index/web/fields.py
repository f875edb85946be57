"""Types that several routes take from a request."""

import os
from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from asc_index.collection.catalog.records import FACE_ID_LIMIT
from asc_index.errors import NotAllowedError
from asc_index.web.holder import holder

MOST_RESULTS = 10**9


def _whole_path(folder: str) -> str:
    """A caller cannot see the server's working folder, so a relative path would be a guess."""
    if holder():  # every option that writes or probes a folder comes through here
        raise NotAllowedError("only the library's owner can name a folder")
    if "\0" in folder or not os.path.isabs(expanded := os.path.expanduser(folder)):
        raise ValueError("give the folder's whole path, such as ~/Pictures/1984")
    return expanded


Id = Annotated[int, Field(ge=0, lt=FACE_ID_LIMIT)]
Top = Annotated[int, Query(ge=1, le=MOST_RESULTS, description="How many to return.")]
Offset = Annotated[int, Query(ge=0, le=MOST_RESULTS, description="How many to leave out first.")]
Ids = Annotated[list[Id], Field(min_length=1)]
Folder = Annotated[str, AfterValidator(_whole_path)]


class Strict(BaseModel):
    """A misspelt option is refused: ignoring it would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
