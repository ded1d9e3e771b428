"""Starting the worker on a checkout, apart from the user's settings and caches."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

from surak_ledger.checkout import PACKAGES
from surak_ledger.plan import Evidence, Plan

_IGNORED = ("SURAK_", "PYTEST_", "HYPOTHESIS_", "PYTHON")
_KEPT = ("PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE")  # they say where libraries are


def gather(plan: Plan) -> Evidence:
    given, answer, log = (plan.scratch / name for name in ("plan", "evidence", "log"))
    given.write_bytes(pickle.dumps(plan))
    with log.open("wb") as output:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "surak_ledger.worker", given, answer],
            cwd=plan.checkout.root,
            env=_environment(plan),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        status = worker.wait()
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)  # and whatever a test left running
        worker.wait()
    if status:
        tail = log.read_text("utf-8", "replace")[-2000:]
        return Evidence(problems=[f"the gate's worker ended with status {status}:\n{tail}"])
    evidence: Evidence = pickle.loads(answer.read_bytes())
    return evidence


def _environment(plan: Plan) -> dict[str, str]:
    folders = [plan.checkout.root / folder for folder in PACKAGES.values()]
    inherited = [Path(p).absolute() for p in os.getenv("PYTHONPATH", "").split(os.pathsep) if p]
    path = [*folders, Path(__file__).parent.parent, *inherited]
    return {
        **{k: v for k, v in os.environ.items() if k in _KEPT or not k.startswith(_IGNORED)},
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "HYPOTHESIS_STORAGE_DIRECTORY": str(plan.scratch / "hypothesis"),
        "OPENBLAS_NUM_THREADS": "1",
        "TMPDIR": str(plan.scratch),
    }
