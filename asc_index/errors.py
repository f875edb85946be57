"""The errors that a user can cause and mend. Each message is one line that names the cause."""

import os
from typing import Any, Self


class AscIndexError(Exception):
    """Base of every expected failure; the command line prints these without a traceback."""

    remedy: dict[str, Any] | None = None  # its advice as data, for a program or the page

    def mended_by(self, action: str, **details: object) -> Self:
        """docs/web.md lists the actions."""
        self.remedy = {"action": action, **details}
        return self


class InputError(AscIndexError, ValueError):
    """An argument, array or table cannot be used."""


class UnknownAttributeError(InputError):
    """An attribute name is not one of the index's."""


class DifferentPeopleError(InputError):
    """The examples of one search plainly show different people."""


class NotFoundError(AscIndexError, LookupError):
    """A face, photo or person is not in the index."""


class NotAllowedError(AscIndexError):
    """The holder of a shared link asks for what is the owner's to do."""


class ImageError(AscIndexError):
    """A picture cannot be read."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class NoFaceError(AscIndexError):
    """A query picture shows no face."""


class ModelError(AscIndexError):
    """A model file is missing, damaged or the wrong one."""


class MissingExtraError(AscIndexError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)
        self.feature = feature
        self.extra = extra

    def __str__(self) -> str:
        return (
            f"{self.feature} needs the '{self.extra}' extra: "
            f'run pip install ".[{self.extra}]" in the asc-index source folder'
        )


class StoreError(AscIndexError):
    """An index cannot be opened or written."""


class NotAnIndexError(StoreError):
    """A path holds no index."""


class DamagedIndexError(StoreError):
    """An index's bytes are not the ones that were written."""


class IndexLockedError(StoreError):
    """Another writer holds the index."""


class ClusterError(AscIndexError):
    """A scheduler, worker or shard cannot do its part."""


def message_of(error: Exception) -> str:
    """One line for a user, also of the operating system's errors."""
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
