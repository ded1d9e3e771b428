"""Formulas over the integers, and deciding them. Nothing here knows what a kernel is."""
