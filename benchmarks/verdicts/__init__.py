"""The prover held against kernels whose truth is known: is it right, decisive and quick?"""
