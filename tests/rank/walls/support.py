from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.budget import Budget
from exactfd.rank.reports import AtLeast
from exactfd.rank.walls import WallSearch
from tests.stress import result_of


def searched(net, box=None, rounds=2, **options):
    walls = WallSearch(net.contrasts, net.inner_box(box), **options)
    for _ in range(rounds):
        walls.advance(Budget())
    return walls


def accepted(net, walls, box=None, zeros="off"):
    """Whether the checker takes the evidence for `walls.lower`."""
    result = result_of(net, box, AtLeast(walls.lower, walls.evidence), zeros)
    certificate = dimension_certificate(result)
    assert certificate["claim"]["lower"] == walls.evidence().lower == walls.lower
    verdict = check_value(certificate)
    assert verdict.valid, verdict.reason
    return True
