"""The CPU target: LLVM IR in which each lane of a vector is one thread of the kernel."""

from surak.targets.llvm.module import Machine, Source

__all__ = ["Machine", "Source"]
