"""What a process of `surak conform` runs under the `quick_workers` fixture."""

from hypothesis.internal.conjecture import providers

from surak_conformance.kernels import worker


def serve(*arguments):
    providers._get_local_constants = lambda: providers._local_constants
    worker._serve(*arguments)
