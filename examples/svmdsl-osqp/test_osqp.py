import pytest

from svmdsl import conformance


@pytest.mark.parametrize("case", conformance.cases("osqp"), ids=str)
def test_conformance(case):
    case()
