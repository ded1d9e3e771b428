"""The optimiser against a solver, on more random kernels than the ledger has time for."""

from collections import Counter

import pytest

from surak_proofs.passes.ordering import optimised_alike
from surak_proofs.theorem import decide


@pytest.mark.campaign
@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_optimising_keeps_the_meaning_of_random_kernels(first):
    outcomes = Counter()
    for seed in range(first, first + 100):
        outcome, detail = decide(optimised_alike(seed))
        assert outcome != "refuted", f"seed {seed}: {detail}"
        outcomes[outcome] += 1
    assert outcomes["proved"] >= 90, outcomes
