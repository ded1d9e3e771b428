"""What fit_mathlib.py, measure_mathlib.py and the maths library's tests are built from."""
