"""Every table of a study is written from the one list of columns."""

import csv

from pytest import approx

import svmdsl
from svmdsl.report import columns, tables, views
from svmdsl.report.columns import Column
from tests.samples import LI_HANG


def test_a_new_column_is_one_entry(monkeypatch, tmp_path):
    def with_one_more(study, alone=False):
        yield from columns.columns(study, alone)
        yield Column("letters", "long", lambda row: len(row.name), str, "Of its name.", int)

    for view in (tables, views):
        monkeypatch.setattr(view, "columns", with_one_more)
    found = svmdsl.compare("hard_margin", LI_HANG, baselines="knn")
    assert [line.split()[-1] for line in found.table(200).splitlines()[-3:]] == ["long", "11", "3"]
    assert found.to_frame()["letters"].tolist() == [11, 3]
    found.to_csv(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8") as file:
        assert [row["letters"] for row in csv.DictReader(file)] == ["11", "3"]
    assert tables.legend(found.study)["long"] == ["Of its name."]


def test_the_band_is_shown_where_it_is_not_the_inverse_norm():
    """Li Hang's margin is √2, and max_margin fixes ‖w‖ = 1."""
    assert "band" not in svmdsl.compare("hard_margin", LI_HANG).table()
    found = svmdsl.compare(["hard_margin", "max_margin"], LI_HANG)
    headings, *rows = tables.of_rows(found.study, found.study.rows).rows
    assert "1/‖w‖" not in headings
    assert [row[headings.index("band")] for row in rows] == ["1.414", "1.414"]
    assert found.to_frame()["half_width"].tolist() == approx([2**0.5] * 2)
