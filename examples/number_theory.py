"""Recursion, a compile-time constant, bit operations, trapped overflow, and native code."""

import math

import numpy as np

import surak as sk
from surak import Array, i32, u32


@sk.func
def gcd(a: i32, b: i32) -> i32:
    return a if b == 0 else gcd(b, a % b)  # a tail call, which becomes a loop


@sk.func(depth=14)
def factorial(n: i32) -> i32:
    return 1 if n < 2 else n * factorial(n - 1)  # inlined; going deeper than 14 is a fault


@sk.func(native={"llvm": "%r = call i32 @llvm.bswap.i32(i32 %x)\nret i32 %r"})
def swap_bytes(x: u32) -> u32:
    return x << 24 | (x & 0xFF00) << 8 | x >> 8 & 0xFF00 | x >> 24


@sk.kernel(overflow="trap")
def tabulate(
    base: sk.Const[int], common: Array[i32], products: Array[i32], bits: Array[u32]
) -> None:
    assert min(len(common), len(products), len(bits)) >= sk.global_dim.x
    i = sk.global_idx.x
    common[i] = gcd(i, base)
    products[i] = factorial(i)
    bits[i] = swap_bytes(sk.popcount(u32(i)))


if __name__ == "__main__":
    outputs = np.zeros(14, np.int32), np.zeros(14, np.int32), np.zeros(14, np.uint32)
    print(sk.check(tabulate, 1, 13, 12, *outputs))
    tabulate.over(13)(12, *outputs)
    for i in range(13):
        expected = [math.gcd(i, 12), math.factorial(i), i.bit_count() << 24]
        assert [column[i] for column in outputs] == expected
    try:
        tabulate.over(14)(12, *outputs)
    except sk.VerificationError as refusal:  # found before anything runs
        print(refusal.cause)
    else:
        raise AssertionError("13! does not fit an i32")
