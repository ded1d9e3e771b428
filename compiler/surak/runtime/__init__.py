"""Kernels as users hold them: launching, checking, and the compile cache."""
