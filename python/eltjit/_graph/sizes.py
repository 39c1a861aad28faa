"""Extents, strides and offsets: an int, or a polynomial in values that come at run time."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias


@dataclasses.dataclass(frozen=True)
class Symbol:
    """What `function(*operands)` gives at run time. The operands are sizes or the graph's inputs."""

    function: Callable[..., int]
    operands: tuple[Any, ...]
    hint: int  # Its value in the call that is being compiled.
    least: int | None = None

    def size(self) -> Size:
        return Polynomial({(self,): 1})


# A product of symbols, in the order of their hashes.
Monomial: TypeAlias = tuple[Symbol, ...]


class Polynomial:
    """Equal ones compare equal. It is never constant: arithmetic gives an int for that."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self._hash == other._hash and self.terms == other.terms

    def __add__(self, other: Size) -> Size:
        return self if other == 0 else _collect([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        return _collect(
            (tuple(sorted(mine + theirs, key=hash)), a * b)
            for mine, a in self.terms.items()
            for theirs, b in _terms(other).items()
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other


Size: TypeAlias = int | Polynomial
Sizes: TypeAlias = tuple[Size, ...]


def _terms(size: Size) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Polynomial) else {(): size}


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Size:
    sums: dict[Monomial, int] = collections.defaultdict(int)
    for monomial, coefficient in terms:
        sums[monomial] += coefficient
    kept = {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}
    return Polynomial(kept) if any(kept) else kept.get((), 0)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result *= size
    return result


def hint(size: Size) -> int:
    """Its value in the call that is being compiled."""
    if not isinstance(size, Polynomial):
        return size
    return sum(factor * math.prod(one.hint for one in monomial) for monomial, factor in size.terms.items())


def derived(function: Callable[..., int], *sizes: Size, least: int | None = None) -> Size:
    """Any function of sizes, such as `max`."""
    value = function(*map(hint, sizes))
    if all(isinstance(size, int) for size in sizes):
        return value
    return Symbol(function, sizes, value, least).size()


def _leading_term(size: Size) -> tuple[Monomial, int]:
    return max(_terms(size).items(), key=lambda term: (len(term[0]), [*map(hash, term[0])]))


def quotient(a: Size, b: Size) -> Size | None:
    """a / b, if that is known to be whole."""
    if isinstance(a, int) and isinstance(b, int):
        return None if b == 0 or a % b else a // b
    divisor, factor = _leading_term(b)
    result: Size = 0
    while a != 0:
        monomial, coefficient = _leading_term(a)
        rest = collections.Counter(monomial)
        rest.subtract(divisor)
        if factor == 0 or coefficient % factor or min(rest.values(), default=0) < 0:
            return None
        term = _collect([(tuple(rest.elements()), coefficient // factor)])
        result, a = result + term, a - term * b
    return result


def is_below(a: Size, b: Size) -> bool:
    """Whether a < b is known."""
    gap = b - a - 1
    if isinstance(gap, int):
        return gap >= 0
    if any(symbol.least is None for monomial in gap.terms for symbol in monomial):
        return False
    # With each symbol counted from its least value, no term may be negative.
    shifted: Size = 0
    for monomial, factor in gap.terms.items():
        shifted += factor * product(symbol.size() + (symbol.least or 0) for symbol in monomial)
    return min(_terms(shifted).values()) >= 0
