from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  (so that its BLAS is counted from the start)
from threadpoolctl import threadpool_info, threadpool_limits

from svmdsl.problem.threads import threads_for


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
