"""Run under Oclgrind: makes each launch that is named, as `WAY:NAME`.

What became of a launch goes to stderr, beside what Oclgrind says of it.
"""

import inspect
import random
import runpy
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

# Neither the benchmarks nor the tests' own modules are installed.
sys.path.extend(map(str, Path(__file__).parents[1:3]))

import numpy as np
import opencl_devices as devices
from benchmarks.verdicts.case import Case, floats, ints, zeros
from benchmarks.verdicts.corpus import CASES

import surak as sk
from surak.drivers.gpu.program import Gpu
from surak.ir.proof import Proof
from surak_conformance import oclgrind
from surak_conformance.kernels import compare
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source

_NO_GUARDS = Proof(unproved=frozenset(), is_initialised=True, is_race_free=True)
_EXAMPLES = {
    "saxpy": (200, None, (2.0, floats(200), floats(200))),
    "histogram": (2, 64, (ints(500, below=256).astype(np.uint8), zeros(256, dtype=np.int32))),
    "matmul": ((2, 1), (16, 16), (floats(9, 20), floats(20, 17), zeros(9, 17))),
}


def _case(name):
    if name not in _EXAMPLES:
        return next(case for case in CASES if case.name == name)
    path = Path(__file__).parents[2] / "examples" / f"{name}.py"
    function = runpy.run_path(str(path))[name].__wrapped__
    return Case(function, {}, *_EXAMPLES[name], fails={}, gives=None)


def proved(name, folder):
    """A strict launch runs only if all is proved, and then has no guards."""
    case = _case(name)
    args = case.arguments()
    case.launch(case.kernel(verify="strict"))(*args, device=devices.named())
    if case.gives and "subgroup" not in inspect.getsource(case.function):  # which may assume 32
        result = [arg for arg in args if isinstance(arg, np.ndarray)][-1]
        np.testing.assert_allclose(result, case.gives(*case.arguments()), rtol=1e-5)


def guarded(name, folder):
    case = _case(name)
    case.launch(case.kernel(verify="off"))(*case.arguments(), device=devices.named())


def unchecked(name, folder):
    """With no prover, no guards and no check of the barriers."""
    case = _case(name)
    kernel = case.kernel(verify="off")
    geometry = case.launch(kernel)._geometry
    compiled, spread = kernel._specialised(case.arguments())
    values, variant = compiled.bind(geometry, spread)
    variant = replace(variant, proof=_NO_GUARDS)
    Gpu(devices.real()).load(compiled.kernel, variant, lambda _, build: build()).run(
        geometry, values
    )


def poisoned(seed, folder, backend=None):
    """Whichever check it is that one thread comes to first fails, somewhere among barriers."""
    import test_poison

    head = "import surak as sk\nfrom surak import Array, i32\n"
    kernel = compare.load(head + test_poison.Program(int(seed)).source, folder)["k"]
    draw, device, faults = random.Random(seed), devices.named(backend), []
    for when in (1, 2, 3, 5):
        plan = np.array([draw.randrange(4) for _ in range(8)], np.int32)
        args = plan, draw.choice([0, 7, 39]), when
        expected = test_poison.outcome(kernel, "interp:subgroup=1", *args)
        assert test_poison.outcome(kernel, device, *args) == expected
        faults.append(isinstance(expected, tuple))
    if any(faults):
        print("KernelFault", file=sys.stderr)


def poisoned_as_on_pocl(seed, folder):
    poisoned(seed, folder, devices.as_pocl())


def generated(seed, folder):
    from surak_conformance.kernels.generator import kernel_for

    case = kernel_for(int(seed))
    module = compare.load(kernel_source(case), folder)
    options = {"overflow": "trap" if case.trap else "wrap", "index": getattr(sk, case.index_type)}
    kernel = sk.kernel(verify="strict", **options)(module["kernel"].__wrapped__)
    args = compare.arguments(module, case, compare.placed(case))
    OnDevice(devices.named()).run(kernel, case.launch, args)


WAYS = (proved, guarded, unchecked, poisoned, poisoned_as_on_pocl, generated)


def main(launches):
    ways = {way.__name__: way for way in WAYS}
    assert "Oclgrind" in devices.real().info().description
    warnings.simplefilter("ignore", sk.RelaxedWarning)
    with tempfile.TemporaryDirectory() as folder:
        for launch in launches:
            oclgrind.announce(launch)
            way, _, name = launch.partition(":")
            try:
                ways[way](name, Path(folder))
            except (sk.KernelFault, sk.VerificationError) as error:
                print(type(error).__name__, file=sys.stderr)
            except sk.Refusal as refusal:
                print(f"lacks {refusal.feature}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
