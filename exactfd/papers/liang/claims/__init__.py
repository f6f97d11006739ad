"""The mathematical claims of Zhen Liang, On Functional Dimension of Univariate ReLU Neural Networks.

A check's keyword arguments are the parts of its statement. Their defaults are the thesis's, and the tests
change them to show that the verdict changes too.
"""

import re

from exactfd.papers.claim import Claim, worded
from exactfd.papers.liang.claims import dimensions, expectations, path_sums, probability, sequences, slopes
from exactfd.papers.liang.claims.wording import WORDINGS

_TOPICS = path_sums, slopes, sequences, dimensions, expectations, probability


def _place_in_thesis(claim: Claim) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", claim.id)], claim.id


CLAIMS = sorted(
    (claim for topic in _TOPICS for claim in worded(topic.CLAIMS, WORDINGS)), key=_place_in_thesis
)
