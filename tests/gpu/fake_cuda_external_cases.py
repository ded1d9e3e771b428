"""External kernels on the fake CUDA driver. `test_cuda_driver` runs these in their own process."""

import fake_cuda
import numpy as np
import pytest
from fake_cuda import Driver, Gpu, images, plug

import external_stubs as stubs
import surak as sk
from external_stubs import made


@pytest.fixture(autouse=True)
def fake():
    return plug(fake_cuda.usual())


@pytest.mark.parametrize("name", [None, "cuda-c:1"])
@pytest.mark.parametrize("suffix", ["ptx", "cu"])
def test_saxpy(fake, suffix, name):
    x, y = np.arange(10, dtype=np.float32) / 3, np.ones(10, np.float32)
    made(stubs.saxpy, suffix, writes="y")[2, 8](0.7, x, y, 9, device=name)
    assert y.tolist() == [*(np.float32(0.7) * x[:9] + 1), 1]
    assert fake.gpus[bool(name)].launches == [((2, 1, 1), (8, 1, 1), 0)]
    assert sum(count for call, count in fake.calls.items() if "DtoH" in call) == 1


def test_vectors_stay_on_the_second_gpu(fake):
    x, y = sk.vector([1.0, 2.0], device="cuda:1"), sk.vector([0.5, 0.5])
    saxpy = made(stubs.saxpy, "cu", writes="y")
    for _ in range(3):
        saxpy[1, 2](2, x, y, 2)
    assert np.array(y).tolist() == [6.5, 12.5] and len(fake.gpus[1].launches) == 3
    assert (x.transfers.uploads, y.transfers.uploads, y.transfers.downloads) == (1, 1, 1)


def test_scalars_and_dynamic_shared_memory(fake):
    given, out = [-3, -300, 2**32 - 1, -(2**40), 0.5, 0.1], np.zeros(6)
    made(stubs.scalars, "cu")[1, 1](*given, out)
    x = np.array([10, 20, 30], np.int32)
    made(stubs.mirror, "cu")[1, 3](x)
    assert out.tolist() == given and x.tolist() == [32, 21, 10]
    assert fake.gpus[0].launches[-1] == ((1, 1, 1), (3, 1, 1), 3 * 4 + 3 * 2)


def test_a_gpu_that_nvrtc_knows_gets_a_cubin():
    fake = plug(Driver(Gpu(86)))
    strike = made(stubs.strike, "cu")
    with pytest.raises(sk.Refusal, match="NOT_SUPPORTED"):  # the fake cannot run one
        strike[1, 1](sk.vector([stubs.Body(1, 2, 3)]))
    (image,) = fake.gpus[0].modules.values()
    assert isinstance(image, images.Cubin)


def test_the_driver_s_log_gives_the_file_s_line(fake, tmp_path):
    text = (stubs.FOLDER / "samples.ptx").read_text().replace("mul.rn.f32", "nonsense")
    (path := tmp_path / "broken.ptx").write_text(text)
    x = np.ones(1, np.float32)
    with pytest.raises(sk.CompileError, match="NVIDIA's driver rejected") as caught:
        sk.external(path)(stubs.saxpy)[1, 1](1, x, x, 1)
    assert "nonsense" in text.splitlines()[caught.value.line - 1]
    fake.complaints.clear()
