"""The passes keep a kernel's meaning: each is run, and its output compared with its input."""
