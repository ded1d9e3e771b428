"""The typing of scalars in a small kernel language, and an evaluator for it to be safe against.

A program goes `folding` -> `inference` -> `checker` -> `evaluator`. Inference only proposes types.
The checker trusts none of them, so safety rests on the checker and on `rules` alone. A program
assigns no parameter, and has no `break`, `continue`, `return`, helper or aggregate.
"""
