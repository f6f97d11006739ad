"""Lipschitz constants in the infinity-norm, beside a mixed-integer program in HiGHS; and `simplify`."""

import argparse
from functools import partial
from pathlib import Path

import highspy
import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table
from exactfd.certificates import comparison_certificate
from exactfd.checker import check_value
from exactfd.core.numbers import nearest_floats
from exactfd.facts.equivalence import simplification

RANDOM = [
    (2, 16, 16, 1),
    (3, 16, 16, 16, 1),
    (4, 20, 20, 1),
    (5, 10, 10, 10, 1),
    (5, 20, 20, 1),
    (10, 10, 10, 1),
]
PROPERTY_1 = "0.6:0.679857769,-0.5:0.5,-0.5:0.5,0.45:0.5,-0.5:-0.45"
TRAINED = [("hcas_pra0_tau00.nnet", None), ("acasxu_1_1.onnx", PROPERTY_1)]


def by_mixed_integers(net: fd.Network, box: object, seconds: float) -> tuple[float, float]:
    """Bounds as in Jordan and Dimakis, *Exactly Computing the Local Lipschitz Constant of ReLU Networks*.

    A point and a tangent go through the layers with the same binary gates, in big-M form from intervals.
    """
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("time_limit", seconds / net.outputs)
    low, high = nearest_floats(np.array(net.inner_box(box).sides)).T
    reach = np.abs(nearest_floats(np.array(net.input_map.scale))) if net.input_map else np.ones(net.inputs)
    values = [highs.addVariable(a, b) for a, b in zip(low, high, strict=True)]
    tangents = [highs.addVariable(-size, size) for size in reach]
    for layer in net.chain():
        weights = layer.floats[:, :-1]
        centre = weights @ (low + high) / 2 + layer.floats[:, -1]
        radius = np.abs(weights) @ (high - low) / 2
        low = centre - radius
        high = centre + radius
        reach = np.abs(weights) @ reach
        values = [highs.qsum(map(_times, row[:-1], values)) + float(row[-1]) for row in layer.floats]
        tangents = [highs.qsum(map(_times, row, tangents)) for row in weights]
        for u in range(layer.gates):
            values[u], tangents[u] = _gate(highs, values[u], tangents[u], low[u], high[u], reach[u])
            reach[u] *= high[u] > 0
            low[u] = max(low[u], 0)
            high[u] = max(high[u], 0)
    scales = (
        np.abs(nearest_floats(np.array(net.output_map.scale))) if net.output_map else np.ones(net.outputs)
    )
    lower = upper = 0.0
    for tangent, scale in zip(tangents, scales, strict=True):
        highs.maximize(tangent)
        if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            lower = max(lower, scale * highs.getObjectiveValue())
        upper = max(upper, scale * highs.getInfo().mip_dual_bound)
    return lower, upper


def _times(weight: float, variable: object) -> object:
    return float(weight) * variable  # type: ignore[operator]


def _gate(highs: highspy.Highs, z, t, low: float, high: float, reach: float):  # type: ignore[no-untyped-def]
    low, high, reach = float(min(low, 0)), float(max(high, 0)), float(reach)
    on = highs.addIntegral(int(low == 0), int(high > 0 or low == 0))
    value = highs.addVariable(0, high)
    tangent = highs.addVariable(-reach, reach)
    highs.addConstrs([value >= z, value <= z - low * (1 - on), value <= high * on])
    highs.addConstrs([tangent <= reach * on, tangent >= -reach * on])
    highs.addConstrs([tangent - t <= reach * (1 - on), tangent - t >= -reach * (1 - on)])
    return value, tangent


def beside_highs(name: str, net: fd.Network, box: object, limit: float) -> tuple[object, ...]:
    seconds, result = cpu_seconds(partial(fd.lipschitz, net, box, norm="inf"), 3)
    peer_seconds, (lower, upper) = cpu_seconds(partial(by_mixed_integers, net, box, limit), 1)
    finished = upper <= lower * 1.001
    peer = f"{lower:.4g}" if finished else f"{lower:.3g} to {upper:.3g}"
    ratio = f"{'' if finished else 'over '}{peer_seconds / seconds:.0f}"
    return name, f"{float(result.lower):.4g}", result.status, seconds, peer, peer_seconds, ratio


def simplified(name: str, net: fd.Network, box: object) -> tuple[object, ...]:
    seconds, result = cpu_seconds(partial(simplification, net, box), 1)
    checking, verdict = cpu_seconds(partial(check_value, comparison_certificate(result.comparison())), 1)
    if not verdict:
        raise RuntimeError(verdict)
    gates = f"{net.gates:,} to {result.network.gates:,}"
    return name, gates, f"{net.parameters:,} to {result.network.parameters:,}", seconds, checking


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--limit", type=float, default=30, help="seconds that HiGHS gets for each network")
    parser.add_argument("--networks", type=Path, help="a folder that holds the trained networks")
    parser.add_argument("--whole", type=float, default=0, help="seconds for the whole box of acasxu_1_1.nnet")
    options = parser.parse_args()
    fd.lipschitz(fd.Network.random((3, 30, 30, 30, 1)), (-1, 1))  # loads the compiled code
    fd.simplify(fd.Network.random((3, 10, 10, 10, 1)), (0, 1))
    cases = [(",".join(map(str, shape)), fd.Network.random(shape, options.seed), (-1, 1)) for shape in RANDOM]
    trained = [(name, fd.load(options.networks / name), box) for name, box in TRAINED if options.networks]
    header = ["Network", "Constant", "Status", "CPU s", "HiGHS", "Its CPU s", "Ratio"]
    print_table(header, (beside_highs(*case, options.limit) for case in [*cases, *trained]))
    print_table(
        ["Network", "Gates", "Parameters", "CPU s", "Checking"], (simplified(*case) for case in trained)
    )
    if options.whole:
        print(fd.lipschitz(fd.load(options.networks / "acasxu_1_1.nnet"), budget=options.whole))


if __name__ == "__main__":
    main()
