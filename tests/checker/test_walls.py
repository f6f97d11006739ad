"""Forged proofs by the rule `walls`. Each claims more than is true, and breaks one condition."""

import exactfd as fd
from exactfd.certificates.document import document
from exactfd.checker import check_value
from exactfd.core.tensor import Tensor
from tests.checker.test_forgeries import ABSOLUTE, P, refusal

TWINS = fd.Network([([[1], [1]], [0, 0]), ([[1, 1]], [0])])
UNHEARD = fd.Network([([[1]], [0]), ([[0]], None)])


def walls(xs, blocks, columns=(), rows=()):
    return {
        "rule": "walls",
        "prime": P,
        "nodes": [2, 3, 5, 7],
        "bases": [x if isinstance(x, list) else [x] for x in xs],
        "points": [{"start": i, "end": i, "fraction": 0} for i in range(len(xs))],
        "blocks": blocks,
        "columns": [*columns],
        "rows": [{"point": point, "output": output, "node": node} for point, output, node in rows],
    }


def block(columns, *crossings, plain=False):
    runs = {"starts": columns, "stops": [column + 1 for column in columns]}
    return {"columns": runs, "crossings": [*crossings], "plain": plain}


def across(first, second, *probes):
    return {"first": first, "second": second, "probes": [*probes]}


def at(point, *probes):
    return {"first": point, "output": 0, "probes": [*probes]}


def test_one_wall_credited_to_two_neurons():
    blocks = [block([1], across(0, 1, 1)), block([3], across(0, 1, 1)), block([4, 6], at(0, 0, 1))]
    assert "reach a later block" in refusal(TWINS, (4, walls([1, -1], blocks)))


def test_one_wall_credited_to_two_plain_blocks():
    blocks = [block([0, 1], across(0, 1), plain=True), block([2, 3], across(0, 1), plain=True)]
    assert "reach a later block" in refusal(TWINS, (4, walls([1, -1], blocks)))


def test_two_walls_crossed_at_once():
    net = fd.Network([([[1], [1]], [0, -1]), ([[1, 1]], None)])
    assert "do not share their wall" in refusal(net, (5, walls([-1, 2], [block([1], across(0, 1, 1))])))


def test_a_wall_whose_gain_is_zero():
    blocks = [block([0, 1], across(0, 1), plain=True), block([2], at(0, 0))]
    assert "jumps are not independent" in refusal(UNHEARD, (2, walls([1, -1], blocks)))
    blocks[0] = block([1], across(0, 1, 1))
    assert "not independent" in refusal(UNHEARD, (2, walls([1, -1], blocks)))


def test_a_block_counted_twice():
    assert "repeats a column" in refusal(ABSOLUTE, (6, walls([1], [block([4, 6], at(0, 0, 1))] * 3)))


def test_an_output_before_the_block_that_it_depends_on():
    blocks = [block([4, 6], at(0, 0, 1)), block([0, 1], at(0, 0, 1)), block([2, 3], at(1, 0, 1))]
    assert "reach a later block" in refusal(ABSOLUTE, (6, walls([1, -1], blocks)))


def test_a_plain_block_with_columns_of_another_unit():
    net = fd.Network([([[1], [0]], [0, -1])], output_relu=True)
    assert "not its units'" in refusal(net, (3, walls([1], [block([0, 1, 2], at(0), plain=True)])))


def test_a_plain_block_with_one_crossing_twice():
    net = fd.Network([([[1], [0]], [0, -1])], output_relu=True)
    proof = walls([1], [block([0, 1, 2, 3], at(0), at(0), plain=True)])
    assert "jumps are not independent" in refusal(net, (4, proof))


def test_a_plain_block_whose_parameter_cancels_in_a_later_layer():
    b = fd.Builder(1)
    tied = Tensor.of("tied", [[1]])
    there = b.relu(b.dense(b.input, tied))
    net = fd.Network(b.finish(b.add(there, b.scale(b.dense(b.input, tied), -1))))
    proof = walls([1], [block([0], at(0), plain=True)])
    assert "not in one layer" in refusal(net, (1, proof), box={"low": [0], "high": [2]})


def test_a_plain_block_with_two_columns_on_one_source():
    b = fd.Builder(1)
    net = fd.Network(b.finish(b.add(b.dense(b.input, [[1]]), b.dense(b.input, [[2]]))))
    assert "one column on each" in refusal(net, (2, walls([1], [block([0, 1], at(0), plain=True)])))


def test_a_plain_block_with_a_column_that_vanishes_modulo_the_prime():
    """The claim is true, but the rank modulo this prime does not show it."""
    b = fd.Builder(1)
    net = fd.Network(b.finish(b.shift(b.scale(b.dense(b.input, [[1]]), P), Tensor.of("bias", [1]))))
    claim = {"network": net.to_json(), "zeros": "off", "lower": 2, "upper": 2}
    proof = {"lower": walls([1], [block([0, 1], at(0), plain=True)]), "upper": {"rule": "ceiling"}}
    assert "coefficient 0" in check_value(document("dimension", claim, proof)).reason


def test_a_closing_column_in_a_plain_block():
    proof = walls([1], [block([0, 1], at(0), plain=True)], [0], [(0, 0, 2)])
    assert "closing column" in refusal(fd.Network([([[1]], [0])]), (3, proof))


def test_a_closing_row_that_the_blocks_span():
    proof = walls([1], [block([2], at(0, 0))], [2], [(0, 0, 3)])
    assert "add 0 to the rank" in refusal(UNHEARD, (2, proof))


def test_an_output_that_is_off():
    net = fd.Network([([[0]], [-1])], output_relu=True)
    assert "jumps are not independent" in refusal(net, (2, walls([1], [block([0, 1], at(0), plain=True)])))
