from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  (so that its BLAS is counted from the start)
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from svmdsl.problem import threads
from svmdsl.problem.threads import pooled_threads, threads_for


def counts():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_the_callers_limit_comes_back_even_after_an_error():
    with threadpool_limits(2, "blas"):
        before = counts()
        with pytest.raises(ZeroDivisionError), threads_for(1):
            during = counts()
            raise ZeroDivisionError
        assert counts() == before != during


def test_a_solve_in_another_thread_leaves_the_limit_alone():
    def solving():
        with threads_for(1):
            return counts()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(solving).result() == counts()


@pytest.mark.parametrize(("limit", "size"), [("", 12), ("3", 3)])
def test_every_core_is_used_where_no_blas_is_seen_as_on_macos(limit, size, monkeypatch):
    monkeypatch.setattr(threads, "_controller", lambda: ThreadpoolController().select(prefix="no"))
    monkeypatch.setattr("os.cpu_count", lambda: 12)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", limit)
    with pooled_threads() as team:
        assert team.size == size
