from fractions import Fraction

import numpy as np
import pytest

from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.geometry import regions
from exactfd.network import Network
from tests import reference
from tests.cases import CASES, random_case


def check_table(net, box, path):
    found = regions(net, box)
    found.save(path)
    table = pytest.importorskip("pandas").read_csv(
        path,
        sep="\t" if ".tsv" in path.name else ",",
        dtype={"pattern": str, "exact_point": str},
        keep_default_na=False,
    )
    assert ("volume" in table) == (found.domain.is_bounded and net.inputs <= 3)
    for region, row in zip(found, table.itertuples(index=False), strict=True):
        point = list(map(Fraction, row.exact_point.split()))
        assert (row.pattern, row.smooth) == (region.label, region.smooth)
        assert reference.signs_at(net, point) == region.pattern
        exact = [*point, *np.column_stack(region.affine_map).flat, *([region.volume] * ("volume" in table))]
        np.testing.assert_allclose(row[2:-1], nearest_floats(np.array(exact)), rtol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_degenerate_networks(name, tmp_path):
    net, box = CASES[name]
    check_table(net, box or (None if net.inputs > 3 else (-2, 3)), tmp_path / "regions.csv")


def test_random_networks(tmp_path):
    for seed in range(40):
        check_table(*random_case(seed), tmp_path / "regions.tsv.gz")
    for inputs in (1, 2, 3):
        check_table(Network.random((inputs, 5, 5, 2)), (-1, 1), tmp_path / "regions.CSV")


def test_columns_and_names(tmp_path):
    found = regions(Network.random((2, 3, 2)), (0, 1))
    found.save(tmp_path / "a.csv")
    columns = "pattern smooth x1 x2 A1_1 A1_2 b1 A2_1 A2_2 b2 volume exact_point"
    assert list(pytest.importorskip("pandas").read_csv(tmp_path / "a.csv")) == columns.split()
    with pytest.raises(InputError, match=r"\.csv or \.tsv"):
        found.save(tmp_path / "a.xlsx")
