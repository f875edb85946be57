import os
import subprocess
import sys

import pytest

# BLAS's threads belong to the whole process, and other tests' servers hold them.
_OVERLAPPING = """
import sys, numpy
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from asc_index.machine import one_blas_thread

def report():
    print(*{each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"})

with ThreadPoolExecutor(1) as passing:  # a thread that has ended keeps no hold on the number
    passing.submit(threadpool_limits, 2, "blas").result()
threads = {"a": ThreadPoolExecutor(1), "b": ThreadPoolExecutor(1)}
searches = [(threads[name], one_blas_thread()) for name in sys.argv[1]]
for thread, search in searches:
    thread.submit(search.__enter__).result()
    report()
for thread, search in (searches[int(each)] for each in sys.argv[2]):
    thread.submit(search.__exit__, None, None, None).result()
    report()
with threadpool_limits(3, "blas"):
    report()
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="Apple's BLAS cannot be limited")
@pytest.mark.parametrize(
    ("threads", "leaving", "expected"),
    [("aa", "10", "1 1 1 2 3"), ("ab", "10", "1 1 1 2 3"), ("ab", "01", "1 1 2 2 3")],
)
def test_overlapping_searches_give_blas_back_to_the_program(threads, leaving, expected):
    command = [sys.executable, "-c", _OVERLAPPING, threads, leaving]
    unlimited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    assert subprocess.check_output(command, env=unlimited, text=True).split() == expected.split()
