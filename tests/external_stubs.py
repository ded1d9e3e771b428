"""Stubs for the kernels in external/, and the files for each."""

from pathlib import Path

import surak as sk
from surak import Array, Array2, f32, f64, i8, i16, i32, i64, u32

FOLDER = Path(__file__).parent / "external"


@sk.record
class Body:
    mass: f32
    hits: i32
    kind: i16


def saxpy(a: f32, x: Array[f32], y: Array[f32], n: i32) -> None:
    """y += a * x"""
    assert n <= len(x) and n <= len(y)


def scalars(a: i8, b: i16, c: u32, d: i64, e: f32, f: f64, out: Array[f64]) -> None: ...


def strike(bodies: Array[Body]) -> None:
    assert sk.global_dim.x <= len(bodies)


def mirror(x: Array[i32]) -> None:
    sk.shared(i32, sk.block_dim.x)
    sk.shared(i16, sk.block_dim.x)


def number(out: Array2[i32]) -> None:
    assert out.shape[0] == sk.global_dim.y and out.shape[1] == sk.global_dim.x


def made(stub, suffix, entry=None, **options):
    return sk.external(FOLDER / f"samples.{suffix}", entry, **options)(stub)


@sk.external("external/samples.ptx")
def keep(value: i64, out: Array[i64]) -> None: ...
