from svmdsl.report import text


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [0, 1e-6, 0.5, 1 - 1e-6, 1]
    assert list(map(text.percent, shares)) == ["0%", "0.1%", "50.0%", "99.9%", "100%"]


def test_a_wide_grid_is_split_and_not_cut():
    rows = [["name", "first", "second"], ["a", "1", "2"]]
    assert text.grid(rows, 19) == "name  first  second\na         1       2"
    assert text.grid(rows, 17) == "name first second\na        1      2"
    assert text.grid(rows, 12) == "name  first\na         1\n\nname  second\na          2"


def test_wide_letters_take_two_columns():
    assert text.grid([["名前", "1"], ["ab", "2"]], 80) == "名前  1\nab    2"
