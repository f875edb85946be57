import os
import time
from functools import partial

import pytest

from asc_index.errors import InputError
from asc_index.isolation import MEGABYTE, ChildLostError, Sandbox, is_child
from asc_index.tables.cells import parse_pixels

ROOMY = 300 * MEGABYTE


def test_results_and_our_own_errors_come_back_from_one_child():
    with Sandbox() as sandbox:
        assert sandbox.call(is_child, ROOMY, 60) and not is_child()
        child = sandbox.call(os.getpid, ROOMY, 60)
        with pytest.raises(InputError, match="wide"):
            sandbox.call(partial(parse_pixels, "wide"), ROOMY, 60)
        assert sandbox.call(os.getpid, ROOMY, 60) == child != os.getpid()


@pytest.mark.parametrize(
    ("function", "seconds", "cause"),
    [
        (partial(os._exit, 3), 60, "it crashed the process that was reading it"),
        (partial(time.sleep, 99), 1, "took more than 1 seconds"),
        (partial(b"x".__mul__, 4 * ROOMY), 60, "took more than 300 MB of memory"),
    ],
)
def test_a_child_that_is_lost_says_why(function, seconds, cause):
    with Sandbox() as sandbox, pytest.raises(ChildLostError, match=cause):
        sandbox.call(function, ROOMY, seconds)
