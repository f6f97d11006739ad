import copy
import pickle

import numpy as np
import pytest

import exactfd as fd
from exactfd.core.algebra.modular import residues
from exactfd.core.numbers import exact_array, fractions, nearest_floats
from exactfd.core.scaled import ScaledArray
from exactfd.formats import read_points
from exactfd.formats.data import decimals
from exactfd.jacobian.relations import RowList, with_constant


@pytest.mark.parametrize("places", [1, 6, 15])
def test_each_short_cut_equals_the_fractions(places):
    numerators = np.random.default_rng(0).integers(-(10**14), 10**14, (30, 2)) * 2
    numerators[3, 1] = 0
    scaled = ScaledArray(numerators, 10**places)
    plain = fractions(scaled)
    assert type(plain) is np.ndarray and (plain * 10**places == numerators).all()
    assert np.array_equal(nearest_floats(exact_array(scaled, "x")), nearest_floats(plain))
    assert np.array_equal(scaled != 0, plain != 0) and np.array_equal(scaled[[4, 2]], plain[[4, 2]])
    for p in 7, 2**31 - 1:
        assert np.array_equal(residues(scaled, p), residues(plain, p))
    assert np.array_equal(with_constant(scaled), with_constant(plain))
    net = fd.Network.random((2, 2, 1))
    ours, theirs = (RowList(net, np.ones((30, 2), bool), with_constant(x)) for x in (scaled, plain))
    assert (ours.denominator, ours.gram_bound) == (theirs.denominator, theirs.gram_bound)
    assert np.array_equal(pickle.loads(pickle.dumps(copy.deepcopy(scaled))), plain)


@pytest.mark.parametrize(
    "command",
    [
        "dim 2,4,3,1 --points p.csv --certificate c.json",
        "dim 2,4,3,1 --points p.csv --scale 3 --numeric",
        "dim clamped.json --points p.csv --zeros off --certificate c.json",
        "dim 2,4,1 --epsilon 0.1 --measure p.csv --certificate c.json",
        "dim 1,4,1 --points line.csv --certificate c.json",
        "effective 2,4,1 --measure p.csv",
        "effective 1,4,1 --measure line.csv",
        "effective 2,3,1 --measure p.csv --batches --trials 2",
        "symmetries 2,4,3,1 --points p.csv",
        "survey 1,3,1 --count 2 --jobs 1 --epsilon 0.1 --measure line.csv",
    ],
)
def test_commands_give_the_same_as_on_fractions(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    points = np.random.default_rng(0).normal(size=(40, 2))
    np.savetxt("p.csv", points, "%.3f", ",")
    np.savetxt("line.csv", points[:, 0], "%.3f")
    fd.Network(fd.Network.random((2, 3, 1)).layers, clamp=(-1, 1)).save("clamped.json")

    def answer():
        found = cli(*command.split(), "--json")
        assert found.status == 0, found.err
        assert "c.json" not in command or fd.check("c.json")
        return {key: value for key, value in found.json.items() if key != "seconds"}

    expected = answer()
    monkeypatch.setattr(decimals, "MANY_CELLS", 1)
    assert isinstance(read_points("p.csv"), ScaledArray)
    assert answer() == expected
