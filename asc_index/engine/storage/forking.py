"""Forking while other threads use an index.

A child can neither use its parent's LMDB handles, nor close or reopen one that was busy. So a
fork waits until all are idle, and the child closes them and opens its own.
"""

import os
import threading
import time

from asc_index.engine.storage.environment import PATIENCE_S, fork_gate, registry, registry_guard
from asc_index.engine.storage.file_lock import close_inherited_locks
from asc_index.engine.storage.locks import WriterLock


def _wait_until_idle() -> None:
    fork_gate.acquire()
    own, deadline = threading.get_ident(), time.monotonic() + PATIENCE_S
    while True:
        registry_guard.acquire()
        for environment in registry.values():
            environment.mutex.acquire()
        busy = {thread for each in registry.values() for thread in each.transactions} - {own}
        if not busy or time.monotonic() > deadline:
            return
        _release_environments()
        time.sleep(0.002)


def _release_environments() -> None:
    for environment in registry.values():
        environment.mutex.release()
    registry_guard.release()


def _resume() -> None:
    _release_environments()
    fork_gate.release()


def _start_child() -> None:
    _resume()
    for environment in list(registry.values()):
        environment.close_if_idle()
        environment.inherited = not environment.closed
    WriterLock.disown_all()
    close_inherited_locks()


def guard_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_wait_until_idle, after_in_parent=_resume, after_in_child=_start_child
        )
