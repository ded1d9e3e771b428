"""From a graph to kernels: rewriting it, choosing what is stored, and writing each kernel."""
