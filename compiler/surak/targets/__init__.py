"""From IR to code. A target is a pure function, and needs no device."""
