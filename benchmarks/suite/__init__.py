"""The suite: each workload, at three sizes, on Surak and on every peer at once.

`rows` says what is computed, and `entries` how each contender computes it. `measuring` and `limits`
give `results`, from which alone `summary`, `text`, `charts` and `page` are made.
"""
