"""Records and variants: built on the host, matched and changed in a kernel."""

import math

import numpy as np

import surak as sk
from surak import Array, f32, i32


@sk.record
class Circle:
    radius: f32


@sk.record
class Rect:
    width: f32
    height: f32


@sk.record
class Nothing:
    pass


Shape = Circle | Rect | Nothing


@sk.record
class Body:
    shape: Shape
    density: f32
    mass: f32 = 0.0
    visits: i32 = 0


@sk.func
def area(shape: Shape) -> f32:
    match shape:  # leaving out a case is an error that names it
        case Circle(radius):
            return math.pi * radius * radius
        case Rect(width, height) if width == height:
            return width**2
        case Rect(width, height):
            return width * height
        case Nothing():
            return 0.0


@sk.kernel
def weigh(bodies: Array[Body]) -> None:
    assert len(bodies) == sk.global_dim.x  # all is then proved but that each tag is valid
    i = sk.global_idx.x
    bodies[i].mass = area(bodies[i].shape) * bodies[i].density
    bodies[i].visits += 1  # touches this field alone


if __name__ == "__main__":
    bodies = sk.vector([Body(Circle(1.0), 2.0), Body(Rect(2.0, 3.0), 0.5), Body(Nothing(), 9.0)])
    weigh.over(len(bodies))(bodies)
    assert np.allclose(bodies.numpy()["mass"], [2 * math.pi, 3.0, 0.0])
    assert bodies[1] == Body(Rect(2.0, 3.0), 0.5, 3.0, 1)
    print(*bodies, sk.dtype(Body), sep="\n")
