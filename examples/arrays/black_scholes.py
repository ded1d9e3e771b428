"""A call's price by Monte Carlo, with its delta, vega and rho from one backward pass."""

import math
from typing import NamedTuple

import surak.array as sa


class Call(NamedTuple):
    spot: float = 100.0
    volatility: float = 0.2
    rate: float = 0.05
    strike: float = 105.0
    years: float = 1.5


def price(call: Call, shocks: sa.Array) -> sa.Array:
    drift = (call.rate - call.volatility**2 / 2) * call.years
    final = call.spot * sa.exp(drift + call.volatility * sa.sqrt(call.years) * shocks)
    return sa.exp(-call.rate * call.years) * sa.mean(sa.maximum(final - call.strike, 0.0))


@sa.jit
def greeks(call: Call, seed: int, paths: int, first: int = 0) -> sa.Array:
    """The price, delta, vega and rho, over that many paths from number `first` on."""
    value, slopes = sa.value_and_grad(price)(call, sa.random.normal(seed, paths, offset=first))
    return sa.stack([value, slopes.spot, slopes.volatility, slopes.rate])


def closed_form(call: Call) -> list[float]:
    spot, volatility, rate, strike, years = call
    spread = volatility * math.sqrt(years)
    d1 = (math.log(spot / strike) + rate * years) / spread + spread / 2
    delta, chance = (math.erfc(-d / math.sqrt(2)) / 2 for d in (d1, d1 - spread))
    cash = strike * math.exp(-rate * years) * chance
    vega = spot * math.sqrt(years / math.tau) * math.exp(-d1 * d1 / 2)
    return [spot * delta - cash, delta, vega, years * cash]


def main(paths: int = 2**20, seed: int = 1) -> None:
    call = Call()
    found = greeks(call, seed, paths).tolist()
    print(f"{'':5} {'sampled':>8} {'exact':>8}")
    for row in zip(("price", "delta", "vega", "rho"), found, closed_form(call), strict=True):
        print("{:5} {:8.4f} {:8.4f}".format(*row))
    print(sa.plan(greeks, call, seed, paths))


if __name__ == "__main__":
    main()
