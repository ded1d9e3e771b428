"""Barrier convergence: a small language, what its threads do, and the analysis that judges it.

Each function over syntax has one case for each construct. The theorems add a case of their own, for
an arbitrary part, and run the others on symbolic values. `&` and `|` stand where `and` and `or`
would make such a run fork.
"""
