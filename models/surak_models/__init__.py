"""What a kernel means, stated a second time from the manual. Nothing here imports the compiler.

Each model is written once and run two ways: on Python's values, to judge the compiler, and on
symbolic ones, to be proved about.
"""
