"""One Monte Carlo, split over devices and then over Dask workers, drawing the very same numbers."""

import logging
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from black_scholes import Call, greeks
from numpy.typing import NDArray

import surak as sk
import surak.array as sa

SEED = 1

Work = Callable[[range], NDArray[Any]]


def shocks(paths: range) -> NDArray[Any]:
    """A number depends on the seed and its index alone, so a part need only say where it starts."""
    return np.asarray(sa.random.normal(SEED, len(paths), offset=paths.start))


def totals(paths: range) -> NDArray[Any]:
    """The price and its three Greeks, summed over these paths."""
    return np.asarray(greeks(Call(), SEED, len(paths), paths.start), np.float64) * len(paths)


def on_devices(work: Work, paths: int, devices: Sequence[str]) -> list[NDArray[Any]]:
    return list(sk.spread(work, range(paths), devices=devices, combine=list))


def on_workers(work: Work, paths: int, client: Any, parts: int) -> list[NDArray[Any]]:
    cuts = [paths * k // parts for k in range(parts + 1)]
    return list(client.gather(client.map(work, [range(*ends) for ends in pairwise(cuts)])))


def local_cluster(workers: int) -> Any:
    from dask.distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # the scheduler serves its health here in any case
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def main(paths: int = 2**14, devices: Sequence[str] = ("cpu", "interp"), workers: int = 2) -> None:
    with local_cluster(workers) as cluster, cluster.get_client() as client:
        ways: dict[str, Callable[[Work], list[NDArray[Any]]]] = {
            "whole": lambda work: [work(range(paths))],
            "devices": lambda work: on_devices(work, paths, devices),
            "workers": lambda work: on_workers(work, paths, client, 2 * workers),
        }
        for name, split in ways.items():
            assert np.array_equal(np.concatenate(split(shocks)), shocks(range(paths)))
            print(f"{name:8}", np.sum(split(totals), axis=0) / paths)  # they differ by rounding


if __name__ == "__main__":
    main()
