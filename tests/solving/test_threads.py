from threadpoolctl import ThreadpoolController

from svmdsl.solving.threads import threads_for


def test_solves_that_overlap_give_the_threads_back():
    """In a pool of threads, the first solve to start may be the first to end."""
    first, second = threads_for(1), threads_for(1)
    with first:
        blas = ThreadpoolController().select(user_api="blas")
        held = [each["filepath"] for each in blas.info() if each["num_threads"] == 1]
    blas = blas.select(filepath=held)
    with blas.limit(limits=2):
        before = blas.info()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas.info() != before
        assert blas.info() == before
