"""Array programs: ordinary array code, fused into kernels and differentiated."""
