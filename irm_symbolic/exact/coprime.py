"""Sums of logarithms of integers, rewritten over pairwise coprime ones.

Logarithms of pairwise coprime integers are linearly independent over the rationals, so a sum in this form
is zero only if it is empty. Reaching the form takes gcds alone, never a factorisation.
"""

from math import gcd, prod

from flint import fmpq

from irm_symbolic.budget import checkpoint

_SMALL_PRIMES = [n for n in range(2, 200) if all(n % d for d in range(2, n))]
_PRIMORIAL = prod(_SMALL_PRIMES)


def without_small_primes(logs: dict[int, fmpq]) -> dict[int, fmpq]:
    """The same Σ c·log n, with small prime factors as terms of their own."""
    result: dict[int, fmpq] = {}
    for number, coefficient in logs.items():
        small = gcd(number, _PRIMORIAL)
        for prime in (p for p in _SMALL_PRIMES if small % p == 0):
            power = 0
            while number % prime == 0:
                number, power = number // prime, power + 1
            result[prime] = result.get(prime, 0) + power * coefficient
        result[number] = result.get(number, 0) + coefficient
    return {number: c for number, c in result.items() if c and number > 1}


def over_coprime_basis(logs: dict[int, fmpq]) -> dict[int, fmpq]:
    """The same Σ c·log n, with pairwise coprime n > 1 and no zero c.

    >>> over_coprime_basis({211 * 223: fmpq(1), 211: fmpq(-1), 4: fmpq(1)}) == {223: 1, 2: 2}
    True
    """
    basis: dict[int, fmpq] = {}
    pending = list(without_small_primes(logs).items())
    while pending:
        checkpoint()
        number, coefficient = pending.pop()
        if number == 1 or not coefficient:
            continue
        other = next((member for member in basis if gcd(member, number) > 1), None)
        if other is None:
            basis[number] = coefficient
            continue
        common, weight = gcd(other, number), basis.pop(other)
        pending += [(other // common, weight), (number // common, coefficient), (common, weight + coefficient)]
    return basis
