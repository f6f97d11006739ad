from fractions import Fraction

import numpy as np
import pytest

from exactfd import InputError
from exactfd.formats import read_points, read_table, write_table
from tests.formats.support import written

EXPECTED = [[Fraction(1, 10), -2], [3, Fraction(9, 2)]]


@pytest.fixture
def table(tmp_path):
    return lambda text: read_table(written(tmp_path / "t.csv", text))


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("0.1,-2\n3,4.5", None),
        ("\ufeffx,y\r\n\r\n0.1,-2\r\n,\r\n3,4.5\r\n", ("x", "y")),
        ("x;y\n0,1;-2\n3;4,5\n;\n", ("x", "y")),
        ("x\ty\r0,1\t-2\r3\t4,5\r", ("x", "y")),
        ("  0.1   -2\n  3     4.5\n", None),
        ("0.1, -2,\n3,\t4.5,\n", None),
        ('"x, in m","y\nin s"\n"0,1","-2"\n"3","4,5"\n', ("x, in m", "y\nin s")),
        ("Points of 2024\nExported on,2024-01-01\n\nx,y\n0.1,-2\n3,4.5\n", ("x", "y")),
        ("Run 7, seed 1\nx y\n0.1 -2\n3 4.5\n", ("x", "y")),
        ("# x,y\n1e-1,\N{MINUS SIGN}2\n# a remark\n+3,9/2\n", None),
        ("sep=|\nx|y\n.1|-2.\n3|4.5\n", ("x", "y")),
        (",0,1\n0,0.1,-2\n1,3,4.5\n", ("0", "1")),
        ('"","x","y"\n"a",0.1,-2\n"b",3,4.5\n', ("x", "y")),
        (",,\n,x,y\n,0.1,-2\n,3,4.5\n", ("x", "y")),
        ("x,y\n(m),(s)\n0.1,-2\n3,4.5\n", ("x", "y")),
        ("```csv\nx,y\n0.1,-2\n3,4.5\n```\n", ("x", "y")),
        (",x,y\na,0.1,-2\nb,3,4.5\nTotal,3.1,2.5\n", ("x", "y")),
        ("1x1,1x2\n0.1,-2\n3,4.5\n", ("1x1", "1x2")),
    ],
)
def test_a_table_as_people_save_it(table, text, header):
    read = table(text)
    assert (read.header, len(read), read.width) == (header, 2, 2)
    assert read.exact().tolist() == EXPECTED
    assert read.floats().tolist() == [[0.1, -2], [3, 4.5]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n\n", "empty"),
        ("x,y\n", "line 1, column 1"),
        ("1,oops\n3,4\n", "line 1, column 2 is 'oops'"),
        ("oops,2\n3,4\n", "line 1, column 1"),
        ("0.5x\n3\n", "line 1, column 1"),
        ("nan,nan\n3,4\n", "line 1, column 1"),
        ("x,y\n\n1,2\n,4\n", "line 4, column 1"),
        ("1,2\n3,inf\n", "line 2, column 2"),
        ("1,2\n3,1_0\n", "line 2, column 2"),
        ("1,2\n3,1e999999999\n", "limit"),
        ("1.5,2\n3\n4,5\n", "line 2 fills only 1"),
        ("1,5\n2\n", "sep=;"),
        ('"1,234",5\n6,7\n', "decimals or thousands"),
        ("1.234,5;2\n3;4\n", "decimals or thousands"),
        ("0,1\n0.5,1.0\n2.0,0.25\n1.5,3.0\n", "numbers of the columns"),
        ("0,1\n0.1234567,0.7654321\n", "numbers of the columns"),
    ],
)
@pytest.mark.parametrize("way", ["exact", "floats"])
def test_a_slip_is_named_and_never_skipped(table, text, words, way):
    with pytest.raises(InputError, match=r"t\.csv: ") as caught:
        getattr(table(text), way)()
    assert words in str(caught.value)


def test_words_and_chosen_columns(table):
    read = table('Label;a;b\nsea lion;1,5;2\n"cat; big";3;4\n')
    assert read.column("label") == read.column(0) == ["sea lion", "cat; big"]
    assert read.floats(["b", 1]).tolist() == [[2, 1.5], [4, 3]]
    assert table("class 1\nclass 2\n").cells() == [["class 1"], ["class 2"]]
    assert table("A\nB\n1\nC\nD\n2\n").column(0) == list("AB1CD2")
    with pytest.raises(InputError, match="'Label', 'a', 'b'"):
        read.column("c")


@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_writes_for_an_array(tmp_path, index):
    rng = np.random.default_rng(0)
    for values in rng.normal(size=(4, 3)), rng.integers(256, size=(4, 20)):
        pytest.importorskip("pandas").DataFrame(values).to_csv(tmp_path / "t.csv", index=index)
        assert np.array_equal(read_table(tmp_path / "t.csv").floats(), values)


def test_a_typed_row_of_0_1_2_is_a_point(table):
    assert len(table("0,1,2\n0.5,0.25,1.5\n")) == 2


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz"])
def test_pandas_reads_what_is_written(tmp_path, name):
    rows = [
        ['a,"b"\nc', np.float64(0.1) + 0.2, Fraction(-1, 3)],
        ["=1+A1", -1e-300, None],
        ["+-0", 1, "-2e3"],
    ]
    write_table(tmp_path / name, ["name", "@x", "é"], iter(rows))
    options = {"sep": "\t" if "tsv" in name else ",", "dtype": str}
    frame = pytest.importorskip("pandas").read_csv(tmp_path / name, **options)
    assert frame.fillna("").to_dict("list") == {
        "name": ['a,"b"\nc', "'=1+A1", "+-0"],
        "'@x": ["0.30000000000000004", "-1e-300", "1"],
        "é": ["-1/3", "", "-2e3"],
    }
    assert read_table(tmp_path / name).column(2) == ["-1/3", "", "-2e3"]


def test_a_failure_while_writing_keeps_the_old_file(tmp_path):
    path = written(tmp_path / "t.csv", "old")
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["x"], ([1 / x] for x in (1, 0)))
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_points(tmp_path):
    np.save(tmp_path / "p.npy", np.float32([[0.1, 2]]))
    assert read_points(tmp_path / "p.npy").tolist() == [[float(np.float32(0.1)), 2]]
    np.save(tmp_path / "p.npy", np.array([{}]))
    with pytest.raises(InputError, match="allow_pickle"):
        read_points(tmp_path / "p.npy")
    path = tmp_path / "p.csv"
    assert read_points(written(path, "-1, 0.5, 1"), 1).tolist() == [[-1], [0.5], [1]]
    assert read_points(written(path, "sep=;\n1,5\n2"), 1).tolist() == [[1.5], [2]]
    with pytest.raises(InputError, match="decimal marks"):
        read_points(written(path, "1,5\n2,5\n"), 1)
    with pytest.raises(InputError, match=r"3 columns .*'t', 'x', 'y'. but the network has 2"):
        read_points(written(path, "t,x,y\n1,2,3\n"), 2)
