"""Independent pieces of work, run on one process, a local pool or a Dask cluster, and kept as they finish."""

from exactfd.core.shards.runner import run

__all__ = ["run"]
