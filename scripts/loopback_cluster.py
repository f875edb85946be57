"""A real `dask scheduler` and `dask worker` processes on 127.0.0.1, for tests and benchmarks."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

import asc_index

# Without explicit hosts, Dask listens on every interface and probes a public address.
_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
_START_SECONDS = 120

# A worker's --preload, under which a photo named crash* or hang* does that to its reader.
TROUBLED_READERS = '''
import sys
from asc_index.collection.describing import worker_pool

worker_pool._Worker.command = (sys.executable, "-P", "-c", """
import os, time
from asc_index.collection.describing import worker

def troubled(pipeline, task, on_page, run_task=worker.run_task):
    if os.path.basename(task.path).startswith("crash"):
        os._exit(3)
    if os.path.basename(task.path).startswith("hang"):
        time.sleep(1000)
    return run_task(pipeline, task, on_page)

worker.run_task = troubled
worker.main()
""")
'''


class LoopbackCluster:
    """Logs and scratch files go in `folder`. `environment` is added to every process's."""

    def __init__(self, folder, protocol="tcp", environment=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.processes = []
        self._protocol = protocol
        self._environment = environment or {}
        self._port = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            kill(process)

    def start_scheduler(self):
        """A second start takes the first one's port."""
        card = self.folder / f"scheduler-{len(self.processes)}.json"
        options = ["--port", self._port, "--protocol", self._protocol, "--scheduler-file", card]
        self.scheduler = self._start(["scheduler", *options], self.folder, {})
        wait_until(lambda: card.exists() and card.read_text().endswith("}"), "the scheduler")
        self.address = json.loads(card.read_text())["address"]
        self._port = self.address.rpartition(":")[2]
        return self

    def start_worker(self, threads=1, nanny=False, preload=None, cwd=None, environment=None):
        """`preload` is Python source. Returns the process at once, before it has joined."""
        arguments = ["worker", self.address, "--nthreads", threads]
        if preload:
            script = self.folder / f"preload_{len(self.processes)}.py"
            script.write_text(preload)
            arguments += ["--preload", script]
        arguments += ["--nanny" if nanny else "--no-nanny", "--local-directory", self.folder]
        return self._start(arguments, cwd or self.folder, environment or {})

    def await_workers(self, *workers):
        for worker in workers:
            wait_until(lambda log=worker.log: "Registered to" in log.read_text(), worker.log)

    def _start(self, arguments, cwd, environment):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        command = [sys.executable, "-P", "-m", "dask", *map(str, arguments), *_LOOPBACK]
        source = {"PYTHONPATH": str(Path(asc_index.__file__).parents[1])}
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=os.environ | source | self._environment | environment,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        process.log = log
        self.processes.append(process)
        return process


class UnsharedRunner:
    """Makes paths relative, so that workers in another folder cannot see the photos."""

    def __init__(self, runner):
        self._runner = runner
        self.start, self.close = runner.start, runner.close

    def submit(self, task):
        return self._runner.submit(replace(task, path=os.path.relpath(task.path)))


def family(process):
    """A running process with all of its descendants."""
    with suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            root = psutil.Process(process.pid)
            return [root, *root.children(recursive=True)]
    return []


def kill(process):
    """End a process and its descendants with no warning, as a power cut would."""
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def wait_until(is_so, what):
    deadline = time.monotonic() + _START_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
