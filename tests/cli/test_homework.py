"""`--exact`, `--rows` and `--fix` as a student types them."""


def test_fractions_and_rows_in_json(run):
    found = run("solve soft_margin --data hang.csv --set C=1/6 --exact --rows --json").json
    assert found["exact"]["objective"] == "2/9"
    assert found["exact"]["duals"] == {"margin": ["1/6", "0", "1/6"]}
    assert list(found["rows"][0]) == ["row", "label", "decision", "loss", "multiplier", "case"]
    plain = run("solve soft_margin --data hang.csv --json").json
    assert plain["exact"] is plain["rows"] is plain["fixed"] is None


def test_a_line_that_is_right_and_one_that_breaks_a_row(run):
    right = run("solve hard_margin --data hang.csv --fix w=[1/2,1/2],b=-2 --json")
    assert (right.code, right.json["status"], right.json["fixed"]["gap"]) == (0, "optimal", 0)
    wrong = run("solve hard_margin --data hang.csv --fix w=1,1 --fix b=-2.5")
    assert wrong.code == 1 and "breaks margin at row 3 by 0.5" in wrong.words


def test_a_value_with_no_name_is_refused(run):
    ran = run("solve hard_margin --data hang.csv --fix 1,1")
    assert ran.code == 2 and "needs a name" in ran.err
