from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import scipy.linalg  # noqa: F401  (so that its BLAS is counted from the start)
from threadpoolctl import threadpool_info, threadpool_limits

import svmdsl
from svmdsl.problem import threads
from svmdsl.problem.threads import pooled_threads, threads_for
from svmdsl.risk.methods import smo
from tests.samples import clouds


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
    monkeypatch.setattr(threads, "_libraries", list)
    monkeypatch.setattr("os.cpu_count", lambda: 12)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", limit)
    with pooled_threads() as team:
        assert team.size == size


def test_a_blas_that_is_built_for_one_thread_does_not_shrink_the_team(monkeypatch):
    pytest.importorskip("scs")
    monkeypatch.setattr(threads, "_libraries", threads._libraries.__wrapped__)
    with threadpool_limits(2, "blas"), pooled_threads() as team:
        assert team.size > 1 or not counts()


@pytest.mark.parametrize(("rows", "threads"), [(400, []), (2500, [2])])
def test_a_large_kernel_on_few_features_is_shared_among_threads(rows, threads, monkeypatch):
    sizes, pooled = [], smo.pooled_threads

    @contextmanager
    def watched():
        with pooled() as team:
            sizes.append(team.size)
            yield team

    monkeypatch.setattr(smo, "pooled_threads", watched)
    with threadpool_limits(2):
        result = svmdsl.load("soft_margin").with_kernel("rbf").solve(clouds(0, rows, 2))
    assert (result.solver, sizes) == ("smo", threads)
