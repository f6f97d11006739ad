"""`exactfd dim` on trained networks, with the wall time and the peak memory of each command."""

from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.timing import print_table, run_python

MODELS = [
    "arch_single_pendulum.onnx",
    "nvjl_cartpole.nnet",
    "hcas_pra0_tau00.nnet",
    "mnist_256x2.onnx",
    "mnist_256x2.onnx --box 0:1",
    "dfdx_mnist.safetensors --activation relu",
    "marabou_softmax.onnx",
    "marabou_mnist_leaky.onnx",
    "marabou_taxinet.onnx",
    "marabou_traffic64.onnx",
    "marabou_cnn_max.onnx",
    "verivital_avgpool.onnx",
    "oval_cifar_base.onnx",
    "resnet_2b.onnx",
    "mlperf_wakeword.h5",
]
HARD = ["mlperf_resnet8.h5", "arch_acc.onnx", "acasxu_1_1.onnx", "dubinsrejoin.onnx.gz"]


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--hard", is_flag=True, help="Take the networks that may use their whole budget.")
@click.option("--budget", default=60.0)
def main(folder: Path, hard: bool, budget: float) -> None:
    def rows() -> Iterator[list[object]]:
        for model in HARD if hard else MODELS:
            name, *options = model.split()
            command = "-m", "exactfd", "dim", folder / name, *options, "--budget", str(budget)
            seconds, megabytes, output = run_python(*command)
            yield [model, output.splitlines()[0], seconds, round(megabytes)]

    print_table(["network", "exactfd dim", "wall, s", "peak MB"], rows())


if __name__ == "__main__":
    main()
