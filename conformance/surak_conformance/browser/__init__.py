"""The text that `emit("wgsl")` gives, run by a headless Chromium on its software renderer."""

NAME = "emulated-wgsl"
