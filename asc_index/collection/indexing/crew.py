"""An indexer's workers, which start at its first task and stay for the next."""

from concurrent.futures import Future

from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import OUTDATED
from asc_index.collection.describing.task import Outcome, Runner, Task


class Crew:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._epoch = OUTDATED  # of the settings that they have loaded
        self.window = 0  # tasks to keep in flight

    def submit(self, profile: Profile, task: Task) -> Future[Outcome]:
        if self._epoch != profile.epoch:
            if self.window:
                self.close()
            profile.pipeline.check_ready()
            self.window, self._epoch = self._runner.start(profile.pipeline), profile.epoch
        return self._runner.submit(task)

    def close(self) -> None:
        """Drop unfinished tasks, and give back the memory. The next task starts them again."""
        self.window, self._epoch = 0, OUTDATED
        self._runner.close()
