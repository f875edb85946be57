import numpy  # noqa: F401  (loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from asc_index.machine import _OneBlasThread


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_gets_its_threads_back_when_the_last_search_ends(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    limit = _OneBlasThread()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with limit:
            with limit:
                assert blas_threads() == {1}
            assert blas_threads() == {1}
        assert blas_threads() == before != {1}
