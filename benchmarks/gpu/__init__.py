"""Surak's GPU code against hand-written CUDA C: its size, and on a real GPU its speed."""
