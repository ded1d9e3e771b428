"""A notebook's kernels on a cluster of real processes, one of which dies with a task in hand."""

import json
import subprocess
import sys

import pytest

NOTEBOOK = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
for cell in json.load(sys.stdin):
    shell.run_cell(cell).raise_error()
"""

CELLS = [
    """
import logging, os, pathlib
import dask, dask.array as da, numpy as np, surak as sk
from dask.distributed import Client, LocalCluster
from surak import Array, i32

dask.config.set({"tokenize.ensure-deterministic": True})
cluster = LocalCluster(
    n_workers=2,
    threads_per_worker=1,
    host="127.0.0.1",
    dashboard_address="127.0.0.1:0",
    scheduler_kwargs={"dashboard": False},
    silence_logs=logging.CRITICAL,
)
client = Client(cluster)
""",
    """
SCALE, SHIFT = 2, 0

@sk.record
class Pair:
    a: i32
    b: i32 = 1

    @sk.func
    def scaled(self) -> "Pair":
        return Pair(self.a * SCALE, self.b)
""",
    """
@sk.kernel(verify="off")
def k(pairs: Array[Pair], by: Pair):
    i = sk.global_idx.x
    pairs[i] = Pair(pairs[i].scaled().a // by.b + SHIFT)

def task(pairs, by=Pair(0)):
    pairs = sk.vector(pairs, Pair)
    k.over(len(pairs))(pairs, by)
    return pairs

inputs = [sk.vector([Pair(n), Pair(n + 1)]) for n in range(6)]

def check(results):
    wanted = [[Pair(a * SCALE + SHIFT) for a in (n, n + 1)] for n in range(6)]
    assert list(map(list, results)) == wanted, list(map(list, results))
""",
    """
for SCALE, SHIFT in [(2, 0), (2, 5), (3, 5), (2, 0)]:
    check(client.gather(client.map(task, inputs)))
    check(map(task, inputs))
""",
    """
def block(x):
    return np.array(task([Pair(int(a)) for a in x]))["a"]

assert da.arange(8, chunks=2).map_blocks(block, dtype=np.int32).compute().tolist() == [
    2 * a for a in range(8)
]
""",
    """
try:
    client.submit(task, inputs[0], Pair(0, 0)).result()
except sk.KernelFault as fault:
    print(fault)
""",
    """
def fatal(pairs, mark=pathlib.Path("died").absolute()):
    result = task(pairs)
    if pairs[0].a == 3 and not mark.exists():
        mark.write_text(str(os.getpid()))
        os._exit(1)
    return result

before = set(client.run(os.getpid).values())
check(client.gather(client.map(fatal, inputs)))
assert int(pathlib.Path("died").read_text()) in before
client.close()
cluster.close()
""",
]


@pytest.mark.campaign
def test_a_notebook_s_kernel_runs_on_a_cluster_and_outlives_a_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    command, cells = [sys.executable, "-c", NOTEBOOK], json.dumps(CELLS)
    done = subprocess.run(
        command, input=cells, cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "pairs[i] = Pair(pairs[i].scaled().a // by.b + SHIFT)" in done.stdout
    assert "<ipython-input-" in done.stdout
