"""The `vulkan` devices: Surak's GLSL, through glslang, on any driver of Vulkan 1.2."""
