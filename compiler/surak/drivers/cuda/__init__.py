"""NVIDIA's GPUs: `cuda` runs Surak's own PTX, and `cuda-c` its CUDA C through NVRTC."""
