"""Building blocks, written in the kernel language alone, so that they run on every device."""

__all__: list[str] = []
