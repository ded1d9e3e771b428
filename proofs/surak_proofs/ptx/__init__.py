"""The PTX emitter's text means what the models say.

These theorems emit kernels with the real emitter, and run the text on the PTX machine with Z3's
terms for values. `rows` and `kernels` make those kernels, for the tests' sweeps as well.
"""
