"""Surak's WGSL, through wgpu, on Vulkan, Metal or Direct3D 12."""
