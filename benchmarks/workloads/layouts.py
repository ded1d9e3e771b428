"""One kernel on the two layouts of a vector of records."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Peer, Setup, Trial, Workload
from benchmarks.workloads.data import Inputs, blank
from surak import Array, f32

PACKED = Peer("Surak, aos", lambda: None, dict)


@sk.record
class Particle:
    x: f32
    y: f32
    z: f32
    vx: f32
    vy: f32
    vz: f32
    mass: f32
    charge: f32


@sk.kernel
def weigh(particles: Array[Particle], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = 2.0 * particles[i].mass


def one_field(setup: Setup) -> Trial:
    n = setup.size(2**22, 1001)
    records = Inputs().uniform(8 * n).view(sk.dtype(Particle))
    split, packed = (sk.vector(records, Particle, layout) for layout in ("soa", "aos"))
    return two_functions(
        f"{n:,}, 1 field of 8",
        Problem((blank(n),), np.float32(2) * records["mass"]),
        lambda out: weigh.over(n)(split, out),
        lambda out: weigh.over(n)(packed, out),
    )


WORKLOADS = [Workload("soa-one-field", one_field, PACKED, target=1.0)]
