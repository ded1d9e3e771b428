"""Rewrites from IR to IR. Each keeps a kernel's meaning."""
