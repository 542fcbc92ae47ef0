import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwake.core.errors import InputError
from driftwake.streams.files.reader import read_file
from tests.support.batches import get_records

ROWS = "1.5,red,yes\n-2,green,no\n1200.25,red,no\n" * 10
CLEAN = "size,colour,class\n" + ROWS
EXPECTED = [
    ({"size": 1.5, "colour": "red"}, "yes"),
    ({"size": -2, "colour": "green"}, "no"),
    ({"size": 1200.25, "colour": "red"}, "no"),
] * 10
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaced and quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "spaced": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "title": "Sizes, by colour\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,\n  \n"),
    "comments": "# made today\n" + CLEAN + "# the end\n",
    "concatenated files": CLEAN.replace("yes\n", "yes\nsize,colour,class\n"),
    "formatted numbers": CLEAN.replace("1200.25", '"$1,200.25"').replace("-2", "(2)").replace("1.5", "150%"),
    "row numbers": ",size,colour,class\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS.split())),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_syntax_variants_give_equal_records(read_content, variant):
    assert get_records(read_content(VARIANTS[variant])) == EXPECTED


def test_each_cell_is_typed_independently(read_content):
    cells = {
        "1": 1,
        "+1e2": 100,
        "2-": -2,
        "\uff11\uff12": 12,
        "007": 7,
        "x": "x",
        "TRUE": "true",
        "1.2.3": "1.2.3",
        "None": "None",
    }
    cells |= dict.fromkeys(["", "?", "NA", "nan", "-inf", "NULL", "#N/A", "#DIV/0!", "1e999"])
    records = get_records(
        read_content("a,y\n" + "0.5,1\n" * 60 + "".join(f"{cell},1.0\n" for cell in cells), label="y")
    )
    assert [row.get("a") for row, _ in records] == [0.5] * 60 + list(cells.values())
    assert {label for _, label in records} == {"1"}


def test_header_row_is_optional(read_content):
    assert get_records(read_content(ROWS))[0] == ({"column1": 1.5, "column2": "red"}, "yes")
    assert get_records(read_content("0,1,2\n0.5,0.25,1\n")) == [({"0": 0.5, "1": 0.25}, "1")]


def test_quoted_cells_may_span_lines_and_blocks(read_content):
    records = get_records(read_content("size,note,y\n" + '5" nail,"a,\n""b""\nc",1\n' * 50, label="y"))
    assert records == [({"size": '5" nail', "note": 'a,\n"b"\nc'}, "1")] * 50


def test_layout_assigns_roles_to_columns(read_content, caplog):
    content = "Y,ref,when,shop,zip,user_id\nup,007,2026-03-20 10:00,a,01234,9\n?,8,20.3.2026,b,NA,9\n"
    (batch,) = read_content(content, label="y", id="ref", time="when", model_per="shop", nominal=("zip",))
    assert get_records([batch]) == [({"zip": "01234"}, "up"), ({"zip": "NA"}, None)]
    assert (batch.ids.tolist(), batch.keys.tolist()) == (["007", "8"], ["a", "b"])
    assert batch.times.tolist() == [1774000800000, 1773964800000]
    assert "user_id" in caplog.text


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (CLEAN + "\n1,red\n", {}, "data, line 33: expected 3 values, found 2"),
        (CLEAN + "1,red,no,4\n", {}, "line 32: expected 3 values, found 4"),
        (CLEAN + '1,"red,no\n2,red,no\n', {}, "line 32: a quote is never closed"),
        (
            CLEAN + '1,"a\nb",no\n\nbig,red,no\n',
            {"numeric": ("size",)},
            "line 35: size: 'big' is not a number",
        ),
        (CLEAN.encode() + b"1,caf\xe9,no\n", {}, "line 32: this is not UTF-8"),
        (CLEAN.encode("utf-16"), {}, "line 1: this is not UTF-8"),
        (CLEAN + "1" * 4_000_000, {}, "line 32: the line is longer"),
        ('a,y\n"1,234",1\n', {}, "line 2: a: '1,234' may be 1234 or 1.234"),
        ("t,a,y\n01/02/2026,1,1\n", {"time": "t"}, "line 2: t: '01/02/2026' may be day or month first"),
        ("t,a,y\n2026-01-02,1,1\n,1,1\n", {"time": "t"}, "line 3: t has no value"),
        (CLEAN, {"label": "clas"}, "no label field 'clas'; did you mean class?"),
        (CLEAN, {"exclude": ("color",)}, "did you mean colour?"),
        ("a,class_id\n1,1\n", {}, "name the label with --label-field"),
        ("a,a,y\n1,2,3\n", {}, "more than one column is called a"),
        ("a,y\n", {}, "there are no records"),
        ("", {}, "there are no records"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_error_names_cause_and_line(read_content, content, layout, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_content(content, **layout)


def test_column_with_label_name_is_label_at_any_position(read_content):
    assert get_records(read_content("Target,a,b\nx,1,2\n")) == [({"a": 1, "b": 2}, "x")]
    assert get_records(read_content("class,a,label\nx,1,2\n")) == [({"class": "x", "a": 1}, "2")]


@pytest.mark.parametrize(
    "date", ["2024-01-01 08:00", "1 Jan 2024 08:00:00", "45292.3333333333", "1704096000"]
)
def test_date_column_can_be_time_but_not_feature(read_content, date):
    content = f"created,orderNo,a,y\n{date},5,1,x\n"
    assert get_records(read_content(content)) == [({"a": 1}, "x")]
    assert read_content(content, time="created")[0].times.tolist() == [1704096000000]


@given(
    st.lists(st.text("0123456789.+-eE_xnaif() ", max_size=6) | st.floats().map(repr), min_size=1, max_size=6)
)
def test_cell_value_is_independent_of_other_cells_in_column(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("cells") / "data.csv"
    prefix = ",".join(f"x{index}" for index in range(len(cells))) + ",y\n" + ",".join(cells) + ",1\n"
    records = []
    for neighbour in ("0.5,", "word,"):
        path.write_text(prefix + neighbour * len(cells) + "1\n")
        records.append(get_records(read_file(path))[0])
    assert records[0] == records[1]


@pytest.mark.parametrize("dates", [("2/1/1970", "13/1/1970"), ("01/02/1970 12:00 AM", "01/13/1970 0:00")])
def test_one_unambiguous_date_determines_day_month_order(read_content, dates):
    (batch,) = read_content("t,a,y\n" + "".join(f"{date},1,x\n" for date in dates), time="t")
    assert (batch.times / 86_400_000).tolist() == [1, 12]
