"""What stands in for a driver's `trunc` and `round`, whether or not this machine's needs it."""

import numpy as np
import pytest

from surak.drivers import registry
from surak.drivers.gpu.program import Gpu

SOURCE = """
@sk.kernel
def k(x: Array[{0}], out: Array2[{0}]):
    i = sk.global_idx.x
    out[0, i], out[1, i] = sk.trunc(x[i]), sk.round(x[i])
"""


@pytest.mark.needs("vulkan")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_from_floor_and_ceil(load, monkeypatch, dtype):
    name = f"f{8 * dtype().itemsize}"
    backend = registry.device("vulkan").backend.mended({f"{name} whole numbers"})
    monkeypatch.setitem(registry._provided, "mended", Gpu(backend))
    near = (2.0 ** np.arange(-2, 60)[:, None] + np.arange(-4, 5) / 2).astype(dtype).ravel()
    near = near[near != 0]
    x = np.concatenate([near, np.nextafter(near, 0), np.nextafter(near, np.inf), [0, np.inf]])
    x = np.concatenate([x, -x]).astype(dtype)
    out = np.zeros((2, len(x)), dtype)
    load(SOURCE.format(name)).k.over(len(x))(x, out, device="mended")
    assert out.tobytes() == np.array([np.trunc(x), np.round(x)]).tobytes()
