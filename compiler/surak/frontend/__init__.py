"""Python source to typed IR.

The AST is walked once, with helpers inlined, into a draft: IR whose types may still be holes.
`infer` then fills the holes, and `resolve` turns the draft into the IR proper.
"""

from surak.frontend.captures import Captures
from surak.frontend.draft import Options
from surak.frontend.toplevel import compile_kernel

__all__ = ["Captures", "Options", "compile_kernel"]
