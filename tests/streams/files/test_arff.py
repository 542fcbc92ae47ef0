import re

import pytest

from driftwake.core.errors import InputError
from tests.support.batches import get_records

HEADER = """% it's a comment
@RELATION test
@attribute 'the size' REAL % in metres
@attribute code{7, 'a, b', NA}
@attribute class {yes,no}

@data
"""
DENSE = "0,7,yes\n1.5,'a, b',no\n?,NA,?\n"
EXPECTED = [
    ({"the size": 0, "code": "7"}, "yes"),
    ({"the size": 1.5, "code": "a, b"}, "no"),
    ({"code": "NA"}, None),
]
VARIANTS = {
    "dense": DENSE,
    "trailing commas": DENSE.replace("\n", ",\n"),
    "crlf": DENSE.replace("\n", "\r\n"),
    "comments": "% first\n0,7,yes % it's 5%\n\n1.5,'a, b',no\n?,NA,?\n",
    "both quotes": "0 , '7' , \"yes\"\n1.5, \"a, b\", 'n\\o'\n?,NA,?\n",
    "tabs": "0\t7\tyes\n1.5,\t'a, b'\tno\n?\tNA\t?\n",
    "sparse": "{}\n{0 1.5, 1 'a, b', 2 no}\n{ 0 ?,1 NA,2 ? }\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_syntax_variants_give_equal_records(read_content, variant):
    assert get_records(read_content(HEADER + VARIANTS[variant] * 20)) == EXPECTED * 20


def test_date_column_can_be_time_but_not_feature(read_content):
    content = "@relation r\n@attribute a real\n@attribute y {0,1}\n@attribute d date 'yyyyMMdd'\n@data\n"
    assert get_records(read_content(content + "1,0,19700102\n")) == [({"a": 1}, "0")]
    assert read_content(content + "1,0,19700102\n", time="d")[0].times.tolist() == [86_400_000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + DENSE * 20 + "big,7,no\n", "data, line 68: the size: 'big' is not a number"),
        (HEADER + DENSE + "1,7\n", "line 11: expected 3 values, found 2"),
        (HEADER + DENSE + "1,'7,no\n", "line 11: cannot read a value"),
        (HEADER + "{3 1}\n", "line 8: there is no attribute 3"),
        (HEADER + "{0 1\n", "line 8: a sparse row must end"),
        (HEADER + "1,7,no,{2}\n", "line 8: weighted records"),
        (HEADER.replace("REAL", "relational"), "line 3: the size: expected numeric"),
        (HEADER.replace("@data\n", ""), "expected @data"),
    ],
    ids=lambda value: value[-20:],
)
def test_error_names_cause_and_line(read_content, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_content(content)


@pytest.mark.parametrize(
    "declaration",
    [
        "@attribute code\n{7, 'a, b', NA}",
        "@attribute code {\n  7, % first\n\n  'a, b',\n  NA\n}",
        "@attribute code\n  {7,\n 'a, b', NA}",
    ],
)
def test_value_list_may_span_lines(read_content, declaration):
    header = HEADER.replace("@attribute code{7, 'a, b', NA}", declaration)
    assert get_records(read_content(header + VARIANTS["sparse"])) == EXPECTED


@pytest.mark.parametrize(
    ("date_format", "value", "expected_seconds"),
    [
        ("dd/MM/yyyy", "01/02/1970", 31 * 86_400),
        ("MM.dd.yyyy", "01.02.1970", 86_400),
        ("yyyy-dd-MM", "1970-01-02", 31 * 86_400),
        ("yyMMddHHmm", "7001020100", 90_000),
        ("d MMM yyyy 'at' h:mm a", "2 Jan 1970 at 1:00 PM", 133_200),
        ("EEE MMM dd HH:mm:ss z yyyy", "Fri Jan 02 08:00:00 GMT+08:00 1970", 86_400),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "1970-01-01T01:00:00.250+01:00", 0.25),
        ("yyyy", "1971", 365 * 86_400),
        ("HH:mm", "01:00", 3_600),
    ],
)
def test_date_is_read_in_its_declared_format(read_content, date_format, value, expected_seconds):
    content = f'@relation r\n@attribute t date "{date_format}"\n@attribute y {{0,1}}\n@data\n"{value}",0\n'
    assert read_content(content, time="t")[0].times.tolist() == [expected_seconds * 1000]
    with pytest.raises(InputError, match="line 6: t: 'soon' does not have the declared format"):
        read_content(content + "soon,1\n", time="t")
