"""Translation validation: that the text of a module of PTX does what the lowered IR does.

| Module | Job |
|---|---|
| `functions` | `validate`: parses the module, and takes its kernel and its routines in turn. |
| `lockstep`, `paths`, `liveness` | Branches, joins and loops. |
| `effects`, `interface` | Accesses, barriers, subgroup operations and calls; what a launch gives. |
| `meaning`, `values` | The IR's values, and recognising them in registers. |
| `thread` | The PTX, on the model of its machine. |
| `names`, `judge`, `report` | Questions to the solver, and their answers. |
"""

from surak_proofs.validation.functions import validate
from surak_proofs.validation.report import SCOPE, Finding, Report

__all__ = ["SCOPE", "Finding", "Report", "validate"]
