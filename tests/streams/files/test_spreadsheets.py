import pytest

from driftwake.core.errors import InputError
from tests.support.batches import get_records

HEADER, ROWS = "shop,weight,price,y\n", "north,1.5,10,0\nsouth,2.5,20,1\n" * 20
EXPECTED = [
    ({"shop": "north", "weight": 1.5, "price": 10}, "0"),
    ({"shop": "south", "weight": 2.5, "price": 20}, "1"),
] * 20
DAY_MILLISECONDS = 86_400_000


@pytest.mark.parametrize("units", [",kg,$,", "name,[kg],EUR,0/1", "-,kg,-,-"])
def test_units_row_is_skipped(read_content, units, caplog):
    assert get_records(read_content(f"{HEADER}{units}\n{ROWS}")) == EXPECTED
    assert "line 2: skipped as a row of units" in caplog.text


def test_first_record_with_text_among_numbers_is_kept(read_content):
    assert get_records(read_content(f"{HEADER}north,unknown,,0\n{ROWS}"))[1:] == EXPECTED


@pytest.mark.parametrize(
    "totals",
    [
        "Total,80,600,\n",
        "TOTAL,80,600,20\n\n",
        '"Grand total:",80,"$1,600.00",20',
        "Sum,80,600,\nAverage,2,15,\n",
        ",Total,600,\n",
        "Total,80\n",
    ],
)
def test_total_rows_are_skipped(read_content, totals, caplog):
    assert get_records(read_content(HEADER + ROWS + totals)) == EXPECTED
    assert "line 42: skipped as a row of totals" in caplog.text


def test_total_row_is_skipped_wherever_a_block_ends(read_content):
    for pair_count in range(1, 16):
        content = HEADER + ROWS[: pair_count * len(ROWS) // 20] + "Total,80,600,20\n"
        assert get_records(read_content(content)) == EXPECTED[: 2 * pair_count]


def test_subtotals_are_skipped(read_content):
    assert get_records(read_content(HEADER + (ROWS + "Subtotal,80,600,\n") * 8)) == EXPECTED * 8


@pytest.mark.parametrize("other_rows", ["", ROWS, ROWS * 8])
def test_total_as_a_category_is_kept(read_content, other_rows):
    shops = [
        features["shop"]
        for features, _ in get_records(read_content(HEADER + other_rows + "Total,1,2,0\n" * 3))
    ]
    assert shops.count("Total") == 3


@pytest.mark.parametrize("name", ["day", "Date of sale", "sold_on", "month"])
def test_day_numbers_are_dates(read_content, name):
    content = f"{name},x,y\n45292,1,a\n45293.5,2,b\n"
    assert get_records(read_content(content)) == [({"x": 1}, "a"), ({"x": 2}, "b")]
    assert (read_content(content, time=name)[0].times / DAY_MILLISECONDS).tolist() == [19_723, 19_724.5]
    assert get_records(read_content(content, numeric=(name,)))[0] == ({name: 45_292, "x": 1}, "a")


@pytest.mark.parametrize("name", ["salary", "sales_per_day"])
def test_amounts_in_the_range_of_day_numbers_are_features(read_content, name):
    assert get_records(read_content(f"{name},y\n45292,a\n41000,b\n")) == [
        ({name: 45_292}, "a"),
        ({name: 41_000}, "b"),
    ]


def test_time_that_may_count_days_or_seconds_is_an_error(read_content):
    with pytest.raises(InputError, match="rename the column time_date or time_seconds"):
        read_content("time,x,y\n45292.5,1,a\n", time="time")
    assert read_content("time_seconds,x,y\n45292.5,1,a\n", time="time_seconds")[0].times.tolist() == [
        45_292_500
    ]
    assert read_content("time,x,y\n0,1,a\n45292,1,a\n", time="time")[0].times.tolist() == [0, 45_292_000]


def test_numbers_with_a_unit_are_an_error_unless_few_or_declared(tmp_path, read_content):
    content = "w,y\n" + "".join(f"{number} kg,{number % 2}\n" for number in range(22))
    with pytest.raises(InputError, match="w: numbers with the unit 'kg'"):
        read_content(content)
    assert get_records(read_content(content, nominal=("w",)))[0] == ({"w": "0 kg"}, "0")
    assert get_records(read_content("term,y\n" + "36 months,0\n60 months,1\n" * 20))[0] == (
        {"term": "36 months"},
        "0",
    )
