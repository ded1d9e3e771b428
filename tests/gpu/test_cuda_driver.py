"""NVRTC, and the CUDA host code on a fake driver. No GPU runs anything here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import surak as sk
from surak.drivers.cuda import driver, nvrtc
from surak.drivers.gpu import troubles
from surak.drivers.gpu.compiling import Rejected

HERE = Path(__file__).parent


@pytest.mark.needs("nvrtc", "cc")
def test_the_host_code_on_a_fake_driver():
    """In another process, since a library that calls itself libcuda cannot be taken back."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "fake_cuda", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*command, "--tb=short", *sorted(HERE.glob("fake_cuda_*cases.py"))],
        env={**os.environ, "PYTHONPATH": str(HERE)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "skipped" not in done.stdout


def test_without_a_driver_the_bindings_are_not_imported(monkeypatch):
    monkeypatch.setattr(driver, "_LIBRARY", "libno-such-driver.so.1")
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(sk.Refusal, match=r"(?s)there is no NVIDIA driver.*Install"):
        driver.Driver()


@pytest.mark.needs("nvrtc")
def test_nvrtc_rounds_each_operation_as_written():
    source = 'extern "C" __global__ void k(float *x) { x[0] = sqrtf(x[1] * x[2] + x[3]) / x[4]; }'
    text = nvrtc.to_ptx(source, 75)
    assert all(f"{name}.rn.f32" in text for name in ("mul", "add", "sqrt", "div"))
    assert "fma" not in text and "ftz" not in text and "\0" not in text


@pytest.mark.needs("nvrtc")
def test_what_nvrtc_will_not_compile():
    with pytest.raises(Rejected, match='"nonsense" is undefined'):
        nvrtc.to_cubin("__global__ void k() { nonsense; }", 75)
    with pytest.raises(sk.Refusal, match="does not compile for sm_76"):
        nvrtc.to_ptx("", 76)


@pytest.mark.needs("nvrtc")
def test_each_explained_error_is_one_of_nvidias():
    from cuda.bindings.driver import CUresult

    letters = {
        error.name.removeprefix("CUDA_ERROR_").replace("_", "").lower() for error in CUresult
    }
    unknown = {name for name in troubles._MEANINGS if name.lower() not in letters}
    assert unknown == {"LaunchFailure", "InsufficientDriver"}  # HIP's
