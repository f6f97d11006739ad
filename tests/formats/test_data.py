import io
import zipfile
from fractions import Fraction

import numpy as np
import pytest

from exactfd import InputError
from exactfd.formats import read_data, read_labels, read_points
from exactfd.formats.data.labels import as_labels
from tests.intrinsic import plain

POINTS = np.random.default_rng(0).integers(-999, 999, (40, 3)) / 8 + 1 / 16
CLASSES = np.arange(40) % 3
READERS = [read_points, lambda *arguments, **choices: read_data(*arguments, **choices).points]


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


def saved(tmp_path, header, *columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    return tmp_path / "t.csv"


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("name", ["id", "Index", "PassengerId", "sample_id", "", "Unnamed: 0", "label"])
def test_what_is_surely_no_coordinate_is_set_aside(tmp_path, read, name):
    path = saved(tmp_path, f"{name},a,b,c", range(40), *POINTS.T)
    assert np.array_equal(read(path), POINTS) and np.array_equal(read(path, 3), POINTS)


@pytest.mark.parametrize("read", READERS)
def test_a_frame_saved_three_times(tmp_path, pandas, read):
    frame = pandas.DataFrame(POINTS, columns=list("abc"))
    for _ in range(3):
        frame.to_csv(tmp_path / "t.csv")
        frame = pandas.read_csv(tmp_path / "t.csv")
    assert np.array_equal(read(tmp_path / "t.csv"), POINTS)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("header", "column", "option"),
    [
        ("a,b,c,y", CLASSES, "--label-column 'y'"),
        ("a,b,c,digit", CLASSES * 1.0, "--label-column 'digit'"),
        ("", CLASSES, "--label-column 4"),
        ("a,b,c,t", range(1, 41), "--ignore-column 't'"),
        ("", np.random.default_rng(0).permutation(40), "--ignore-column 4"),
    ],
)
def test_a_doubtful_column_is_asked_about(tmp_path, read, header, column, option):
    path = saved(tmp_path, header, *POINTS.T, column)
    for inputs in None, 3:
        with pytest.raises(InputError, match=option):
            read(path, inputs)
    assert np.array_equal(read(path, ignore=["4"]), POINTS)
    assert np.array_equal(read(path, label_column="4"), POINTS)
    assert read(path, keep=["4"]).shape == read(path, 4).shape == (40, 4)


def test_integers_and_an_index_that_are_coordinates(tmp_path):
    assert read_points(saved(tmp_path, "x,y", CLASSES + 5, CLASSES[::-1])).shape == (40, 2)
    assert read_points(saved(tmp_path, "index,b,c", *POINTS.T)).shape == (40, 3)
    assert read_points(saved(tmp_path, "", range(40))).shape == (40, 1)


def test_a_label_is_never_an_input_unasked(tmp_path):
    path = saved(tmp_path, "x,y,z,label", *POINTS.T, CLASSES)
    with pytest.raises(InputError, match="--keep-column 'label'"):
        read_points(path, 4)
    assert read_points(path, 4, keep=["label"]).shape == (40, 4)


@pytest.mark.parametrize("width", [1, 2, 5, 16])
def test_numbered_columns_above_integers_are_asked_about(tmp_path, pandas, width):
    values = np.random.default_rng(1).integers(1000, size=(200, width))
    pandas.DataFrame(values).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="--header or --no-header"):
        read_data(tmp_path / "t.csv")
    assert np.array_equal(read_data(tmp_path / "t.csv", header=True).rows, values)
    assert len(read_data(tmp_path / "t.csv", header=False).rows) == 201


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("labels", [[0, 1] * 20, ["cat", "dog"] * 20])
def test_labels_from_a_series(tmp_path, pandas, labels, index):
    pandas.Series(labels).to_csv(tmp_path / "l.csv", index=index)
    assert read_labels(tmp_path / "l.csv", 40).tolist() == labels
    gappy = pandas.Series([*labels[:7], None, *labels[8:]])
    gappy.to_csv(tmp_path / "l.csv", index=index)
    with pytest.raises(InputError, match="label 8 is"):
        read_labels(tmp_path / "l.csv", 40)
    with pytest.raises(InputError, match="label 8 is"):
        as_labels(gappy, 40)


@pytest.mark.parametrize("read", READERS)
def test_bytes_enter_a_network_by_one_rule(tmp_path, caplog, read):
    images = plain.pictures(5, (2, 3))
    np.save(tmp_path / "b.npy", images)
    assert np.array_equal(read(tmp_path / "b.npy", 6), images.astype("f") / 255)
    assert "divided by 255" in caplog.text
    assert np.array_equal(read(tmp_path / "b.npy", 6, "1/2"), images / 2)
    np.save(tmp_path / "b.npy", images % 2)
    assert np.array_equal(read(tmp_path / "b.npy", 6), images % 2)


def zipped():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [(zipped(), "xlsx"), ("x\n1".encode("utf-16"), "UTF-16"), ("é\n1".encode("cp1252"), "cp1252")],
    ids=["xlsx", "utf-16", "cp1252"],
)
def test_another_format_is_named(tmp_path, content, name):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*save it as CSV"):
        read_points(tmp_path / "t.csv")


@pytest.mark.parametrize("form", [".0f", ".1f", ".6f", ".14f", ".3e", ".14e", ".15e", ".17g"])
@pytest.mark.parametrize("spread", [0, 3, 300])
def test_every_decimal_keeps_its_exact_value(tmp_path, form, spread):
    rng = np.random.default_rng(0)
    values = rng.normal(size=60) * 10.0 ** rng.integers(-spread, spread + 1, 60)
    cells = [format(value, form) for value in values]
    path = saved(tmp_path, "x", cells)
    assert list(map(Fraction, read_points(path).flat)) == list(map(Fraction, cells))


def test_a_decimal_too_small_for_a_float(tmp_path):
    assert read_points(saved(tmp_path, "x", ["1e-400", "1"]))[0, 0] == Fraction(1, 10**400)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("name", ["images-idx3-ubyte", "images.idx3-ubyte.gz", "IMAGES.IDX"])
def test_idx(tmp_path, dtype, name):
    images = (plain.pictures(5, (2, 3)) - np.int64(100)).astype(dtype)
    data = read_data(plain.write_idx(tmp_path / name, images))
    assert (data.rows == images.reshape(5, 6)).all()


def test_numpy_files(tmp_path):
    x, y = np.random.default_rng(0).random((6, 2)), np.arange(6) % 3
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "hot.npy", np.eye(3)[y])
    np.savez_compressed(tmp_path / "one.npz", x=x, y=y)
    np.savez(tmp_path / "two.npz", train=x[:2], test=x)
    for data in (
        read_data(tmp_path / "x.npy"),
        read_data(tmp_path / "one.npz"),
        read_data(tmp_path / "two.npz", array="test"),
    ):
        assert (data.rows == x).all()
    assert (
        read_labels(tmp_path / "hot.npy", 6).tolist()
        == read_labels(tmp_path / "one.npz", 6).tolist()
        == y.tolist()
    )
    with pytest.raises(InputError, match="'train', 'test': choose one with --array"):
        read_data(tmp_path / "two.npz")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1\n2\n1\n", [1, 2, 1]),
        ("Digit\r\n1.0\r\n\r\n2\r\n1\r\n", [1, 2, 1]),
        ("cat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("animal\ncat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("id;Label\n7;cat\n8;dog\n9;cat\n", ["cat", "dog", "cat"]),
        ("id,label\na,cat\nb,dog\nc,cat\n", ["cat", "dog", "cat"]),
        ("red fox\nbig dog\nred fox\n", ["red fox", "big dog", "red fox"]),
        ("Pets\n\nanimal\ncat\ndog\nCAT \n", ["cat", "dog", "cat"]),
        ("a\nA\na\n", ["a", "A", "a"]),
        ("1,2,1\n", [1, 2, 1]),
    ],
)
def test_labels_as_people_save_them(tmp_path, text, labels):
    (tmp_path / "labels.csv").write_text(text)
    assert read_labels(tmp_path / "labels.csv", 3).tolist() == labels


def test_one_label_too_many_is_no_header(tmp_path):
    (tmp_path / "labels.csv").write_text("cat\ndog\ncat\ndog\n")
    with pytest.raises(InputError, match="4 labels, but the data has 3 rows"):
        read_labels(tmp_path / "labels.csv", 3)


@pytest.mark.parametrize("cell", ["NaN", "n/a", "inf"])
def test_a_missing_label_is_no_class(tmp_path, cell):
    (tmp_path / "labels.csv").write_text(f"label\n1\n{cell}\n2\n")
    with pytest.raises(InputError, match=f"label 2 is '{cell}'"):
        read_labels(tmp_path / "labels.csv", 3)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,species\n0,1,cat\n2,3,dog\n",
        "name,x,,y,class\nTom,0,,1,cat\nRex,2,,3,dog\n",
        "0,1,cat\n2,3,dog\n",
    ],
)
def test_columns_of_words_are_no_coordinates(tmp_path, caplog, text):
    (tmp_path / "data.csv").write_text(text)
    data = read_data(tmp_path / "data.csv")
    assert (data.labels.tolist(), data.rows.tolist()) == (["cat", "dog"], [[0, 1], [2, 3]]) and caplog.text


def test_a_missing_label_does_not_cost_the_points(tmp_path, caplog):
    (tmp_path / "data.csv").write_text("x,label\n0,cat\n2,\n")
    data = read_data(tmp_path / "data.csv")
    assert data.rows.tolist() == [[0], [2]] and data.labels is None and "label 2 is ''" in caplog.text


def test_a_label_column_by_position(tmp_path):
    (tmp_path / "data.csv").write_text("7,0,1\n9,2,3\n")
    data = read_data(tmp_path / "data.csv", label_column="1")
    assert (data.labels.tolist(), data.rows.tolist()) == ([7, 9], [[0, 1], [2, 3]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.idx", b"", "not an IDX file"),
        ("a.idx", b"\0\0\x08\x02\xff\xff\xff\xff\xff\xff\xff\xff", "0 bytes follow"),
        ("a-ubyte", b"\x1f\x8b\x08\0", "end its name in .gz"),
        ("a.bin", b"\0" * 3074, "3,073-byte records"),
        ("a.bin", b"\x0a" * 3073, "3,073-byte records"),
        ("data_batch_1", b"\x80\x02", "pickle"),
        ("a.npy", b"\x93NUMPY", "not a whole .npy"),
        ("a.npz", b"PK", "not a whole .npz"),
        ("a.csv", b"x,y\n1,nan\n3,nan\n", "line 2, column 2"),
        ("a.csv", b"x,y\n1,2\n3,nan\n", "line 3, column 2"),
    ],
)
def test_damaged_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / name)


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="Object arrays"):
        read_data(tmp_path / "a.npy")
