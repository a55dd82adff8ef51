"""Files as people save them give the clusters of the clean file, or a message with the cause."""

import csv
import datetime
import gzip
import unicodedata
from pathlib import Path

import numpy as np
import pytest

FIT = "fit in.csv -k 3 --labels out.npy"


def changed(rows, column, change):
    return rows[:1] + [
        [change(cell) if at == column and cell else cell for at, cell in enumerate(row)]
        for row in rows[1:]
    ]


def dated(rows, form):
    return changed(rows, 4, lambda cell: f"{datetime.date.fromisoformat(cell):{form}}")


def with_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def assert_segments(printed):
    labels = np.load("out.npy")
    by_segment = labels[labels >= 0].reshape(30, 3)
    assert (by_segment == by_segment[0]).all()
    assert len(set(by_segment[0])) == 3
    kinds = [line.split()[1] for line in printed.out.splitlines()[3:8]]
    assert kinds == ["ignore", "number", "number", "category", "date"]


SAME = {
    "semicolons and decimal commas": lambda rows, write: write(with_commas(rows), ";"),
    "tabs": lambda rows, write: write(rows, "\t"),
    "bars": lambda rows, write: write(rows, "|"),
    "old Mac": lambda rows, write: write(rows, ",", "\r"),
    "mixed line ends": lambda rows, write: write(rows[:9], ",", "\r\n") + write(rows[9:]),
    "byte-order mark": lambda rows, write: "\ufeff" + write(rows, quoting=csv.QUOTE_ALL),
    "upper case": lambda rows, write: write(rows).upper(),
    "separate accents": lambda rows, write: unicodedata.normalize("NFD", write(rows)),
    "day first": lambda rows, write: write(dated(rows, "%d.%m.%Y")),
    "month names": lambda rows, write: write(dated(rows, "%b %d, %Y")),
    "money": lambda rows, write: write(changed(rows, 1, lambda cell: f"${float(cell):,}")),
    "trailing minus": lambda rows, write: write(
        changed(rows, 2, lambda cell: cell[1:] + "-" if cell[0] == "-" else cell)
    ),
    "a leading zero": lambda rows, write: write(changed(rows[:2], 1, lambda _: "0200") + rows[2:]),
    "title": lambda rows, write: "Sales, May 2024\n\n" + write(rows),
    "padded title": lambda rows, write: 'Sales,,,,\n,,,,\n"two\nlines",Values,,,\n' + write(rows),
    "empty rows": lambda rows, write: write(rows[:5]) + "\n  \n,,,,\n" + write(rows[5:]) + ",,\n\n",
    "spaces": lambda rows, write: write([[f" {cell} " for cell in row] for row in rows]),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_clusters(run, customers, as_csv, name):
    run(FIT + " --model m", as_csv(customers))
    clean = np.load("out.npy")
    printed = run(FIT, SAME[name](customers, as_csv))
    assert_segments(printed)
    assert "taken for a title: 'Sales'" in printed.err if "title" in name else not printed.err
    run("predict m in.csv --labels new.npy")
    for labels in np.load("out.npy"), np.load("new.npy"):
        assert labels[labels >= 0].tolist() == clean.tolist()


AMBIGUOUS = {
    "--encoding cp1252": lambda rows, write: write(rows).encode("cp1252"),
    "--encoding utf-16": lambda rows, write: write(rows, "\t").encode("utf-16"),
    "--no-header": lambda rows, write: write(rows[1:]),
    "--day-first": lambda rows, write: write(dated(rows, "01/%m/%Y")),
    "--decimal ,": lambda rows, write: write(
        changed(changed(rows, 2, lambda cell: cell[:-3]), 1, lambda cell: f"1,{cell[-2:]}0"), ";"
    ),
}


@pytest.mark.parametrize("flag", AMBIGUOUS)
def test_a_message_names_the_flag_that_settles_it(run, customers, as_csv, flag):
    assert flag.split()[0] in run(FIT, AMBIGUOUS[flag](customers, as_csv), status=1).err
    assert "90 rows of 5 columns" in run(f"{FIT} {flag}").out


def test_a_wrong_byte_far_down_is_blamed_on_the_encoding(run):
    content = b"a,b\n" + b"1.5,x\n2.5,y\n" * 5000 + b"3,\xe9\n"
    assert "--encoding" in run(FIT, content, status=1).err


def test_every_row_below_the_header_is_data(run, customers, as_csv):
    rows = [customers[0], ["", "EUR", "", "", ""], *customers[1:], ["Total", "126000", "", "", ""]]
    printed = run(FIT, as_csv(rows))
    assert "92 rows of 5 columns" in printed.out
    assert "such as 'EUR', will count as blank" in printed.err
    units, *labels, total = np.load("out.npy").tolist()
    assert (units, labels, total) == (-1, labels[:3] * 30, labels[2])


def test_a_full_row_of_text_is_not_taken_for_the_header(run):
    rows = "".join(f"n{row},a{row % 30},b{row % 30},c{row % 30},d{row}\n" for row in range(90))
    printed = run(FIT, "name,a,,c,d\nfirst,p,q,r,s\n" + rows)
    assert "91 rows of 5 columns\n" in printed.out


@pytest.mark.parametrize("first", ["1,2,3", "2020,2021,x", "Ann,2024-01-31,Oslo"])
def test_a_row_that_could_be_data_is_no_header_unless_told(run, first):
    rows = "".join(f"{row % 3}.5,{row}.25,7.5\n" for row in range(9))
    assert "--no-header" in run(FIT, f"{first}\n{rows}", status=1).err
    assert "9 rows of 3 columns" in run(f"{FIT} --header").out


def test_lines_of_another_width_above_the_rows(run):
    rows = "".join(f"{row % 3}.5,{row}.25,7.5\n" for row in range(9))
    assert "9 rows of 3 columns, from line 2" in run(FIT, f"Sales, May\na,b,c\n{rows}").out
    assert "has 2 columns, but 3" in run(FIT, f"a,b\n{rows}", status=1).err


def test_numbers_are_not_lost_in_silence(run, customers, as_csv):
    printed = run(FIT, as_csv(changed(customers, 1, lambda cell: cell + " kg")))
    assert "Column 'spend' has units in its cells" in printed.err
    printed = run(FIT, "a;b\n1.250;x\n980;y\n2.100;x\n750;y\n")
    assert "If the point marks thousands, give --decimal ," in printed.err


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("090,1,2,Wien, AT,2020-01-01\n", "has 5 columns, but 6 in the row that begins '090,1,2"),
        ("090,1", "has 5 columns, but 2"),
        ('090,1,2,x,"2020-01-01\n091,1,2,x,2020-01-02\n', "a quote that is never closed"),
    ],
)
def test_a_broken_row_is_shown(run, customers, as_csv, last_line, message):
    assert message in run(FIT, as_csv(customers) + last_line, status=1).err


@pytest.mark.parametrize("header", [",a,b,c", "name,age,sex,2022", "x,,x,y"])
def test_odd_names_are_a_header(run, header):
    rows = "".join(f"r{row},{row % 3}.5,{row}.25,7.5\n" for row in range(9))
    assert "9 rows of 4 columns\n" in run(FIT, f"{header}\n{rows}").out


def test_a_single_column_keeps_its_blanks(run):
    run(FIT, "x\n1.5\n\n20.5\n300\n")
    assert np.load("out.npy").tolist() in (
        [a, -1, b, 3 - a - b] for a in range(3) for b in range(3)
    )


def test_a_compressed_file_and_skipped_lines(run, customers, as_csv):
    Path("in.csv.gz").write_bytes(gzip.compress(("a,b,c,d,e\n" + as_csv(customers)).encode()))
    assert_segments(run("fit in.csv.gz -k 3 --labels out.npy --skip 1 --separator ,"))


@pytest.mark.parametrize(
    ("spell", "blank"), [("{:.2f}", "NA"), ("{:.0f}", ""), ("{:.3f}", ""), ("{:,.1f}", "-")]
)
def test_long_columns_of_text_are_parsed_exactly(spell, blank):
    import pyarrow as pa

    from kmcore._columns import read_table

    texts = [spell.format(x) for x in np.random.default_rng(0).normal(0, 900, 5000)]
    expected = [float(text.replace(",", "")) for text in texts]
    texts[::50], expected[::50] = [blank] * 100, [np.nan] * 100
    np.testing.assert_array_equal(read_table(pa.table({"x": texts})).values[0], expected)
