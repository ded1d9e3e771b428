"""Building a variant's facts into a kernel."""

from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.variant import Variant


def specialise(kernel: ir.Kernel, variant: Variant) -> ir.Kernel:
    """An array that is passed twice gets one name, and the block's size becomes a constant."""
    aliases, block = variant.aliases(kernel), variant.block

    def known(expr: ir.Expr) -> ir.Expr:
        if block is None or not isinstance(expr, ir.Id):
            return expr
        if expr.kind == "block_dim":
            return build.const(block[expr.axis], expr.type)
        alone = expr.kind == "thread_idx" and block[expr.axis] == 1
        return build.const(0, expr.type) if alone else expr

    def rewrite(body: ir.Body) -> ir.Body:
        body = walk.rename(body, aliases) if aliases else body
        return walk.map_expressions(body, known) if block else body

    return replace(kernel, requires=rewrite(kernel.requires), body=rewrite(kernel.body))


def with_subgroup_size(kernel: ir.Kernel, size: int) -> ir.Kernel:
    def known(expr: ir.Expr) -> ir.Expr:
        is_size = isinstance(expr, ir.Id) and expr.kind == "subgroup_size"
        return build.const(size, expr.type) if is_size else expr

    return replace(kernel, body=walk.map_expressions(kernel.body, known))


def global_ids(body: ir.Body, block: ir.Dims) -> ir.Body:
    """Recognise `block_idx * block_dim + thread_idx` and `grid_dim * block_dim`, once simplified.

    A kernel that then names no block can be run in whatever order suits the memory.
    """

    def recognise(expr: ir.Expr) -> ir.Expr:
        match expr:
            case ir.Op("mul", (ir.Id("grid_dim", axis), ir.Const(size))) if size == block[axis]:
                return ir.Id("global_dim", axis, expr.type, expr.pos)
            case ir.Op(
                "add", (ir.Id("thread_idx", axis), first) | (first, ir.Id("thread_idx", axis))
            ):
                if first == build.op("mul", ir.Id("block_idx", axis, expr.type), block[axis]):
                    return ir.Id("global_idx", axis, expr.type, expr.pos)
            case ir.Id("block_idx" | "grid_dim" as kind, axis) if block[axis] == 1:
                return replace(expr, kind="global_idx" if kind == "block_idx" else "global_dim")
        return expr

    return walk.map_expressions(body, recognise)
