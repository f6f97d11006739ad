from fractions import Fraction

import numpy as np
import pytest

from exactfd import InputError
from exactfd.core.box import Box


@pytest.mark.parametrize(
    "spec",
    [
        "-0.1:inf",
        " -1/10 : +Inf , -1e-1:INFINITY",
        (-0.1, None),
        [(-0.1, np.inf)] * 2,
        np.array([-0.1, np.inf]),
    ],
    ids=str,
)
def test_the_api_and_the_command_line_agree(spec):
    assert Box.of(spec, 2).sides == ((Fraction(-1, 10), None),) * 2


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("2:1", "empty"),
        ("0:1,2:-2", "input 2"),
        ("inf:3", "wrong end"),
        ("0:1,0:1,0:1", "3 sides"),
        ("0", "LOW:HIGH"),
        (5, "LOW:HIGH"),
        ("0:nan", "finite"),
        ("0:1e999999999", "limit"),
        ((0, 10**5000), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_box_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        Box.of(spec, 2)


def test_intersection_text_and_json():
    box = Box.of("-inf:2,0:inf", 2) & Box.of("-inf:1/3,-1:0.25", 2)
    assert str(box) == "(-inf, 1/3] x [0, 0.25]"
    assert Box.of(box.to_json(), 2) == box
    assert not box.is_bounded and not box.is_whole
    assert (str(Box.of(None, 3)), str(Box.of((0, 1), 3))) == ("R^3", "[0, 1]^3")
