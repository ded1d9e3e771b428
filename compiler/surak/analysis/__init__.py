"""Questions about the IR: uniformity, value ranges, and memory accesses."""
