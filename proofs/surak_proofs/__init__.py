"""Theorems about the models and about the compiler's own rules, for Z3 to prove."""
