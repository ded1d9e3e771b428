"""The `opencl` devices, through pyopencl."""
