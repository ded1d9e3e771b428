"""Python's arithmetic is lowered soundly.

These theorems run the compiler's own rules on IR whose operands are variables, and compare what
comes out with the model of operations.
"""
