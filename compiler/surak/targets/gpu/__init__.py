"""What the GPU targets share: lowering a kernel until its emitter is a table, and its interface."""

from surak.targets.gpu.form import Code, Lowered, Traits
from surak.targets.gpu.lowering import lower

__all__ = ["Code", "Lowered", "Traits", "lower"]
