"""Contenders that need a process of their own.

Each is run by its path, so that nothing else is imported first. It reads pickled arguments from
standard input, and writes its time in seconds and its outputs, pickled, to standard output.
"""
