"""The searches that the server holds for its pages, by id."""

import secrets
import threading

from asc_index.errors import NotFoundError
from asc_index.web.jobs import Job, Work

MOST_HELD = 32


class HeldLists:
    """Each is the job that makes it, since a search in words may first have faces to read."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}  # the least recently used first
        self._erasures = 0
        self._lock = threading.Lock()

    def start(self, work: Work) -> str:
        name = secrets.token_hex(8)
        with self._lock:
            self._jobs[name] = Job("search", work)
            if len(self._jobs) > MOST_HELD:
                self._jobs.pop(next(iter(self._jobs))).stop()
        return name

    def get(self, name: str) -> Job:
        with self._lock:
            if name not in self._jobs:
                raise NotFoundError("that search is no longer held: search again")
            job = self._jobs[name] = self._jobs.pop(name)
            return job

    def drop(self, name: str) -> None:
        with self._lock:
            if job := self._jobs.pop(name, None):
                job.stop()

    def drop_all(self) -> None:
        with self._lock:
            jobs, self._jobs = self._jobs.values(), {}
        for job in jobs:
            job.stop()
        for job in jobs:
            job.finish()

    def follow(self, erasures: int) -> None:
        """A ranking from before an erasure may hold what was erased."""
        with self._lock:
            if erasures > self._erasures:
                for job in self._jobs.values():
                    job.stop()
                self._erasures, self._jobs = erasures, {}
