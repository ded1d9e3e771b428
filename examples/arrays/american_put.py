"""An American put by Longstaff and Schwartz's least squares, beside a binomial tree."""

import math
from typing import NamedTuple

import numpy as np

import surak.array as sa

TERMS = 4  # of the polynomial that predicts what holding on is worth


class Put(NamedTuple):
    spot: float = 36.0
    volatility: float = 0.2
    rate: float = 0.06
    strike: float = 40.0
    years: float = 1.0


def solve(rows: list[list[sa.Array]]) -> list[sa.Array]:
    """Each row ends with its right-hand side. A positive definite matrix needs no pivoting."""
    if not rows:
        return []
    (pivot, *top), *others = rows
    rest = solve([[x - a / pivot * t for x, t in zip(row, top, strict=True)] for a, *row in others])
    return [(top[-1] - sum(t * x for t, x in zip(top, rest, strict=False))) / pivot, *rest]


def fitted(x: sa.Array, y: sa.Array, is_used: sa.Array) -> sa.Array:
    """The least-squares polynomial, at each x. All the sums share one pass over the paths."""
    powers = [sa.astype(is_used, x.dtype)]
    for _ in range(2 * TERMS - 2):
        powers.append(powers[-1] * x)
    moments = [sa.sum(power) for power in powers]
    *lower, total = solve([[*moments[k : k + TERMS], sa.sum(powers[k] * y)] for k in range(TERMS)])
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


@sa.jit
def longstaff_schwartz(put: Put, seed: int, paths: int, dates: int) -> sa.Array:
    """Paths are drawn backwards, by a Brownian bridge, so only one date is ever in memory.

    A path's state is its standard score. The powers of that stay far from parallel, where those of
    the price would make the equations too ill-conditioned for f32.
    """
    interval = put.years / dates
    discount = sa.exp(-put.rate * interval)

    def gain(score: sa.Array, date: int) -> sa.Array:
        time = date * interval
        drift = (put.rate - put.volatility**2 / 2) * time
        return put.strike - put.spot * sa.exp(drift + put.volatility * sa.sqrt(time) * score)

    def step_back(k: int, state: tuple[sa.Array, sa.Array]) -> tuple[sa.Array, sa.Array]:
        (later, value), date = state, dates - k
        shock = sa.random.normal(seed, paths, stream=date)
        score = sa.sqrt(date / (date + 1)) * later + sa.sqrt(1 / (date + 1)) * shock
        now, held = gain(score, date), discount * value
        is_exercised = (now > 0) & (now > fitted(score, held, now > 0))
        return score, sa.where(is_exercised, now, held)

    score = sa.random.normal(seed, paths, stream=dates)
    _, value = sa.fori_loop(1, dates, step_back, (score, sa.maximum(gain(score, dates), 0.0)))
    return sa.maximum(discount * sa.mean(value), put.strike - put.spot)


def binomial_tree(put: Put, steps: int = 500) -> float:
    up = math.exp(put.volatility * math.sqrt(put.years / steps))
    growth = math.exp(put.rate * put.years / steps)
    chance = (growth - 1 / up) / (up - 1 / up)
    values = np.zeros(steps + 2)
    for step in range(steps, -1, -1):
        held = (chance * values[1:] + (1 - chance) * values[:-1]) / growth
        values = np.maximum(held, put.strike - put.spot * up ** np.arange(-step, step + 1, 2))
    return float(values[0])


def main(paths: int = 2**18, dates: int = 50, seed: int = 1) -> None:
    print(f"least squares {longstaff_schwartz(Put(), seed, paths, dates):.4f}")
    print(f"binomial tree {binomial_tree(Put()):.4f}")


if __name__ == "__main__":
    main()
