"""Threads that share an element without a race: by field, by value, or through an alias."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, ints, zeros
from surak import Array, f32, i32


@sk.record
class Particle:
    position: f32
    velocity: f32


def particles(count: int) -> np.ndarray:
    return floats(2 * count).view(sk.dtype(Particle))


TWICE = floats(100)


@case(2, 32, particles(50), 0.5)
def pulled_by_a_neighbour(p: Array[Particle], dt: f32) -> None:
    i = sk.global_idx.x
    if i < len(p) - 1:
        p[i].velocity += dt * (p[i + 1].position - p[i].position)


@case(2, 32, particles(50), 0.5, fails="races")
def pulled_and_moved_at_once(p: Array[Particle], dt: f32) -> None:
    i = sk.global_idx.x
    if i < len(p) - 1:
        p[i].velocity += dt * (p[i + 1].position - p[i].position)
        p[i].position += dt * p[i].velocity


@case(2, 64, particles(50))
def field_for_each_thread(p: Array[Particle]) -> None:
    i = sk.global_idx.x // 2
    if i >= len(p):
        return
    if sk.global_idx.x % 2 == 0:
        p[i].position *= 2.0
    else:
        p[i].velocity *= 0.5


@case(2, 64, particles(50), fails="races")
def field_written_with_its_record(p: Array[Particle]) -> None:
    i = sk.global_idx.x // 2
    if i >= len(p):
        return
    if sk.global_idx.x % 2 == 0:
        p[i].position *= 2.0
    else:
        p[i] = Particle(p[i].position, p[i].velocity * 0.5)


@case(2, 64, TWICE, TWICE, gives=lambda x, y: x * x)
def square_onto_itself(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    i = sk.global_idx.x
    if i < len(y):
        y[i] = x[i] * x[i]


@case(2, 64, TWICE, TWICE, fails="races", ever="")
def differences_onto_themselves(x: Array[f32], y: Array[f32]) -> None:
    """Safe for separate arrays, and those are all that a proof for all launches speaks of."""
    assert len(x) == len(y)
    i = sk.global_idx.x
    if 0 < i < len(y):
        y[i] = x[i] - x[i - 1]


@case(2, 64, floats(100), 50.0, zeros(1, dtype=i32), gives=lambda x, limit, found: 1)
def any_above(x: Array[f32], limit: f32, found: Array[i32]) -> None:
    assert len(found) == 1
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        if x[i] > limit:
            found[0] = 1


@case(2, 64, floats(100), 50.0, zeros(1, dtype=i32), fails="races")
def which_above(x: Array[f32], limit: f32, found: Array[i32]) -> None:
    assert len(found) == 1
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        if x[i] > limit:
            found[0] = i


@case(2, 64, ints(100, below=30), 7, zeros(30, dtype=i32), gives=lambda edges, level, seen: level)
def mark_visited(edges: Array[i32], level: i32, seen: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(edges):
        node = edges[i]
        if 0 <= node < len(seen):
            seen[node] = level


@case(2, 64, ints(100, below=30), floats(100), zeros(30), fails="races")
def scatter_with_repeats(where: Array[i32], x: Array[f32], out: Array[f32]) -> None:
    assert len(where) == len(x)
    i = sk.global_idx.x
    if i < len(x) and 0 <= where[i] < len(out):
        out[where[i]] = x[i]
