"""Guarding a kernel as little as its proof allows."""

from dataclasses import replace

from surak.ir import messages, walk
from surak.ir import nodes as ir
from surak.ir.proof import Proof
from surak.passes.agreement import with_agreement
from surak.passes.guards import insert_guards


def guard_unproved(kernel: ir.Kernel, proof: Proof) -> ir.Kernel:
    """The proof's conditions join the preconditions, so the code declines any other launch."""
    if proof.is_applied:
        return kernel
    sites = walk.numbered(kernel.body)
    stmts = list(sites)

    def is_proved(stmt: ir.Stmt, axis: int) -> bool:
        return proof.unproved is not None and (sites[stmt], axis) not in proof.unproved

    def mark(stmt: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(stmt, ir.Declare):
            return [replace(stmt, zeroed=not proof.is_initialised)]
        if isinstance(stmt, ir.Check) and stmt in sites:
            return [replace(stmt, proved=is_proved(stmt, 0))]
        return [stmt]

    agreed, unreached = ({stmts[site] for site in some} for some in (proof.agreed, proof.unreached))
    guarded = insert_guards(with_agreement(kernel, agreed, unreached), is_proved)
    outside = messages.message("the launch is not one that the proof covers", (), kernel.pos, "")
    admits = tuple(ir.Check(holds, outside, (), kernel.pos) for holds in proof.conditions)
    return replace(
        kernel, requires=kernel.requires + admits, body=walk.map_body(guarded.body, mark)
    )


def drop_proved(kernel: ir.Kernel) -> ir.Kernel:
    def keep(stmt: ir.Stmt) -> list[ir.Stmt]:
        return [] if isinstance(stmt, ir.Check) and stmt.proved else [stmt]

    return replace(kernel, body=walk.map_body(kernel.body, keep))
