"""Generated kernels, run on the model and on devices.

| Module | Job |
|---|---|
| `generator` | A Hypothesis strategy of kernels that cannot race. |
| `build`, `source` | Make typed trees; print them as Python. |
| `runners`, `arrays`, `compare` | Run a kernel, and hold every byte against the model. |
| `shrink`, `reproducer` | Turn a failure into a small file. |
| `worker`, `campaign`, `coverage`, `report` | `surak conform`. |
"""
