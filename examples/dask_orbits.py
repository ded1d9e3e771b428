"""A kernel and its records, defined in a script, run on a Dask cluster that loses a worker."""

import logging
import os
from typing import Any

import numpy as np

import surak as sk
from surak import Array, f32

STEPS, DT = 50, 0.01


@sk.record
class Vec:
    x: f32
    y: f32

    @sk.func
    def moved(self, rate: "Vec", time: f32) -> "Vec":
        return Vec(self.x + rate.x * time, self.y + rate.y * time)


@sk.record
class Body:
    position: Vec
    velocity: Vec


@sk.kernel
def orbit(bodies: Array[Body]) -> None:
    assert len(bodies) == sk.global_dim.x
    body = bodies[sk.global_idx.x]
    for _ in range(STEPS):
        body.velocity = body.velocity.moved(body.position, -DT)
        body.position = body.position.moved(body.velocity, DT)
    bodies[sk.global_idx.x] = body


def swarm(number: int) -> sk.Vector:
    return sk.vector([Body(Vec(1.0 + number, 0.0), Vec(0.0, k / 64)) for k in range(64)])


def advanced(bodies: sk.Vector) -> sk.Vector:
    """Dask runs a task again if its result is lost, so a task must not change its input."""
    bodies = sk.vector(bodies)
    orbit.over(len(bodies))(bodies)
    return bodies


def lose_a_worker(client: Any, results: list[Any]) -> None:
    """End a worker of this cluster abruptly, and with it the only copy of some results."""
    address = client.who_has(results)[results[0].key][0]
    os.kill(client.run(os.getpid, workers=[address])[address], 9)


def main() -> None:
    from dask.distributed import Client, LocalCluster, wait

    swarms = [swarm(number) for number in range(8)]
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # the scheduler serves its health here in any case
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        halfway = client.map(advanced, swarms)
        wait(halfway)
        lose_a_worker(client, halfway)
        results = client.gather(client.map(advanced, halfway))
    for start, result in zip(swarms, results, strict=True):
        assert np.array_equal(result, advanced(advanced(start)))
    assert isinstance(results[0][0], Body)
    print(results[0][0])


if __name__ == "__main__":
    main()
