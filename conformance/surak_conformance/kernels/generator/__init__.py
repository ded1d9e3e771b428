"""A Hypothesis strategy of whole kernels, each with a launch. `source.kernel_source` prints one.

They are well typed, end, and are free of races and divergent barriers by construction: each array
has a rule for its use, which may change at a barrier. A few have a slightly wrong guard.
"""

from collections.abc import Set

import hypothesis
from hypothesis import strategies as st

from surak.features import Feature
from surak_conformance.kernels.generator import choices, whole
from surak_models.kernels import tree


@st.composite
def kernels(
    draw: st.DrawFn, most_statements: int = 100, lacks: Set[Feature] = frozenset()
) -> tree.Case:
    return whole.generate(choices.drawn(draw), most_statements, lacks)


def kernel_for(
    seed: int, most_statements: int = 100, lacks: Set[Feature] = frozenset()
) -> tree.Case:
    """The first random example that Hypothesis draws from `seed`. It needs nothing in `lacks`.

    A longer run would spend itself on small examples and on near copies of earlier ones.
    """
    drawn: list[tree.Case] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=2,  # the first is always the simplest
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(kernels(most_statements, lacks))
    def keep(case: tree.Case) -> None:
        drawn.append(case)

    keep()
    return drawn[-1]
