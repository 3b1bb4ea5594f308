"""Powers and ranges as values."""

import itertools

import pytest

import svmdsl
from svmdsl.study.ranges import values_of


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2^-5", [1 / 32]),
        (["2**3", "2^(-1)", " 10 ^ -3", "-2^2", "4^0.5", 8], [8, 0.5, 0.001, -4, 2]),
        ("2^-5..2^15:11", [2.0**k for k in range(-5, 16, 2)]),
        ("10^2..10^-2:5", [100, 10, 1, 0.1, 0.01]),
        ("0.1..0.5:5", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("-0.3..0.3:3", [-0.3, 0, 0.3]),
        ("2^0..3^2:3", [1, 5, 9]),
        ("1..2^2:4", [1, 2, 3, 4]),
        (["0", "1..3:3", "3..5:2"], [0, 1, 2, 3, 5]),
    ],
)
def test_values(given, expected):
    assert list(values_of("C", given, 100)) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("1..5", "needs a count of at least 2"),
        ("1..5:1", "needs a count of at least 2"),
        ("1..5:2.5", "needs a count of at least 2"),
        ("1...5:3", "needs two ends"),
        ("..5:3", "needs two ends"),
        ("1..inf:3", "not finite"),
        ("1..x:3", "must be a number"),
        ("2^9999", "out of range"),
        ("2^-9999", "out of range"),
        ("9^9^9^9", "must be a number"),
    ],
)
def test_a_malformed_value(given, message):
    with pytest.raises(svmdsl.SvmError, match=message):
        values_of("C", given, 100)


@pytest.mark.parametrize(
    "params",
    [
        {"C": "1..2:" + "9" * 5000},
        {"C": "1..2:9000", "gamma": "1..2:9000"},
        {"C": itertools.count(1)},
    ],
)
def test_the_limit_comes_before_a_long_range_is_expanded_or_the_data_is_read(params):
    with pytest.raises(svmdsl.SvmError, match="limit of 10,000 runs"):
        svmdsl.compare("kernel_rbf", "no such file", params)


def test_one_solve_takes_a_power_and_no_range():
    model = svmdsl.load("soft_margin")
    assert model.solve("separable", {"C": "2^-2"}).params["C"] == 0.25
    with pytest.raises(svmdsl.SvmError, match="use svmdsl compare"):
        model.solve("separable", {"C": "1..2:3"})


def test_the_values_of_a_sweep_are_short_and_still_differ():
    study = svmdsl.compare("soft_margin", "separable", {"C": "2^-4..2^-3:5"})
    # These are 2^-4, 2^-3.75, 2^-3.5, 2^-3.25 and 2^-3.
    shown = ["0.0625", "0.07433", "0.08839", "0.1051", "0.125"]
    assert study.names == tuple(f"soft_margin C={each}" for each in shown)
    assert " 0.07433 " in study.table() and "0.074325" not in study.table()
    assert study[1].params["C"] == 2**-3.75
    close = svmdsl.compare("soft_margin", "separable", {"C": [1 / 3, 1 / 3 + 1e-7, 2**20]})
    assert [name.partition("=")[2] for name in close.names] == ["0.3333333", "0.3333334", "1048576"]
