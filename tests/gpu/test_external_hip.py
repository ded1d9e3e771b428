"""An external .cu file through hiprtc, and launched on a fake that runs nothing."""

import struct

import numpy as np
import pytest
from test_hip_driver import fake  # noqa: F401

import external_stubs as stubs
import surak as sk
from external_stubs import made

pytestmark = pytest.mark.needs("hiprtc")


def test_the_code_object_is_read_and_its_arguments_are_laid_out(fake):  # noqa: F811
    given, out = [-3, -300, 7, 2**40, 0.5, 0.1], np.arange(6.0)
    made(stubs.scalars, "cu")[3, 2](*given, out)
    made(stubs.mirror, "cu")[1, 4](np.zeros(4, np.int32))
    first, second = fake.launches
    assert first.arguments == [*map(struct.pack, "bhIqfd", given), out.tobytes()]
    assert (first.grid, first.block, second.shared) == ((3, 1, 1), (2, 1, 1), 24)

    def saxpy(a: sk.f32, x: sk.i64, y: sk.Array[sk.f32], n: sk.i32) -> None: ...

    with pytest.raises(sk.CompileError, match=r"`x` is declared as i64.* takes `a pointer`"):
        made(saxpy, "cu")[1, 1](1, 0, np.zeros(1, np.float32), 0)
    with pytest.raises(sk.Refusal, match="is PTX, and hip does not take it"):
        stubs.keep[1, 1](1, np.zeros(1, np.int64), device="hip")
