"""Logistic regression by gradient descent, with the whole descent in one traced function."""

from typing import NamedTuple

import surak.array as sa


class Model(NamedTuple):
    weights: sa.Array
    bias: sa.Array


def log_odds(model: Model, x: sa.Array) -> sa.Array:
    return x @ model.weights + model.bias


def loss(model: Model, x: sa.Array, labels: sa.Array) -> sa.Array:
    """The mean of -log(the chance of the right label), in a form that cannot overflow."""
    odds = log_odds(model, x)
    return sa.mean(sa.logaddexp(0.0, sa.where(labels, -odds, odds)))


@sa.jit
def fit(x: sa.Array, labels: sa.Array, steps: int, rate: float) -> Model:
    def descend(_: int, model: Model) -> Model:
        slope = sa.grad(loss)(model, x, labels)
        return Model(model.weights - rate * slope.weights, model.bias - rate * slope.bias)

    start = Model(sa.zeros(x.shape[1]), sa.zeros(()))
    return Model(*sa.fori_loop(0, steps, descend, start))


@sa.jit
def sample(model: Model, seed: int, rows: int) -> tuple[sa.Array, sa.Array]:
    x = sa.random.normal(seed, (rows, len(model.weights)))
    return x, sa.random.uniform(seed, rows) < 1 / (1 + sa.exp(-log_odds(model, x)))


def main(rows: int = 2**14, steps: int = 200, seed: int = 1) -> None:
    truth = Model(sa.asarray([1.5, -2.0, 0.0, 0.5]), sa.asarray(-0.75))
    x, labels = sample(truth, seed, rows)
    for name, model in ("true", truth), ("fitted", fit(x, labels, steps, 4.0)):
        weights = " ".join(f"{weight:6.3f}" for weight in model.weights.tolist())
        print(f"{name:6} weights {weights}, bias {model.bias:.3f}")


if __name__ == "__main__":
    main()
