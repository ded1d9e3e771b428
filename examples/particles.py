"""Nested records with a fixed-size array, a method, f16 storage, and a record as an argument."""

from typing import Annotated

import numpy as np

import surak as sk
from surak import Array, f16, f32


@sk.record
class Vec:
    x: f32
    y: f32

    @sk.func
    def length(self) -> f32:
        return sk.hypot(self.x, self.y)


@sk.record
class Particle:
    position: Vec
    velocity: Vec
    speeds: Annotated[Array[f16], 4]  # or Array[f16, 4], which type checkers do not accept


@sk.record
class Settings:
    gravity: Vec
    dt: f32


@sk.func
def moved(point: Vec, rate: Vec, dt: f32) -> Vec:
    return Vec(point.x + rate.x * dt, point.y + rate.y * dt)


@sk.kernel
def advance(particles: Array[Particle], settings: Settings) -> None:
    assert len(particles) == sk.global_dim.x
    p = particles[sk.global_idx.x]  # a copy, in registers
    for step in range(len(p.speeds)):
        p.velocity = moved(p.velocity, settings.gravity, settings.dt)
        p.position = moved(p.position, p.velocity, settings.dt)
        p.speeds[step] = f16(p.velocity.length())
    particles[sk.global_idx.x] = p


if __name__ == "__main__":
    particles = np.zeros(100, sk.dtype(Particle))  # passed with no copy
    advance.over(len(particles))(particles, Settings(gravity=Vec(3.0, -4.0), dt=0.5))
    assert (particles["speeds"] == [2.5, 5.0, 7.5, 10.0]).all()
    assert (particles["position"]["y"] == -10.0).all()
    print(particles[0])
