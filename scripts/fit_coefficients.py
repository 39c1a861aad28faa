#!/usr/bin/python3
"""Fits the polynomials of jit/math and prints jit/math/coefficients.hpp.

Each fit minimises the largest error that it causes in its operator's result, counted in ULP.
Those errors go to stderr. They leave out rounding, which eltjit-accuracy measures.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]
Function = Callable[[mp.mpf], mp.mpf]

POINTS = 600
ITERATIONS = 400
HALF_LN2 = 0.3467  # With room for the rounding of the argument's reduction.


@dataclass(frozen=True)
class Fit:
    """`target` on `interval`. An error e in it moves the result by e * `weight` ULP."""

    name: str
    comment: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: int
    denominator_terms: int = 0  # Beside a leading 1.


def minimax(basis: Array, values: Array, weights: Array, denominator: Array) -> Array:
    """Lawson's reweighted least squares. `denominator @ [*solution, 1]` divides each residual."""
    emphasis = np.ones_like(values)
    scale = weights
    solution = np.zeros(basis.shape[1])
    for _ in range(ITERATIONS):
        rows = np.sqrt(emphasis) * scale
        matrix = basis * rows[:, None]
        norms = np.linalg.norm(matrix, axis=0)
        solution = np.linalg.lstsq(matrix / norms, values * rows, rcond=None)[0] / norms
        scale = weights / np.abs(denominator @ np.append(solution, 1))
        emphasis *= np.abs(basis @ solution - values) * scale
        emphasis = emphasis / emphasis.max() + 1e-12
    return solution


def solve(fit: Fit) -> tuple[Array, float]:
    """The f32 coefficients, numerator then denominator, and their worst error."""
    low, high = fit.interval
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    target = np.array([float(fit.target(mp.mpf(point))) for point in x])
    weights = np.array([abs(float(fit.weight(mp.mpf(point)))) for point in x])
    above = np.vander(x, fit.terms, increasing=True)
    below = np.vander(x, fit.denominator_terms + 1, increasing=True)
    basis = np.hstack([above, -target[:, None] * below[:, :-1]])
    denominator = np.hstack([np.zeros_like(above), below])
    values = target * below[:, -1]

    # Round one coefficient at a time, so that the others make up for it.
    rounded = np.zeros(basis.shape[1])
    for k in range(len(rounded)):
        rounded[k] = np.float32(minimax(basis[:, k:], values, weights, denominator[:, k:])[0])
        values = values - basis[:, k] * rounded[k]
        denominator[:, -1] += denominator[:, k] * rounded[k]
    return rounded, float(np.max(np.abs(values / denominator[:, -1]) * weights))


def ulp(value: mp.mpf) -> mp.mpf:
    return mp.ldexp(1, mp.frexp(value)[1] - 24)


def relative(value: mp.mpf) -> mp.mpf:
    """The smallest that an ULP can be beside `value`."""
    return mp.ldexp(value, -24)


def of_root(function: Function) -> Function:
    """The same function, of the square of its argument."""
    return lambda w: function(mp.sqrt(w))


def normal_tail(a: mp.mpf) -> mp.mpf:
    return mp.ncdf(-a)


def gelu_slope() -> mp.mpf:
    return mp.mpf(float(np.float32(-mp.sqrt(2 / mp.pi) / mp.ln2)))


def exp_fit(name: str, weight: Function, terms: int) -> Fit:
    comment = "e^r = 1 + r P(r) for |r| <= ln(2) / 2."
    return Fit(name, comment, lambda r: mp.expm1(r) / r, weight, (-HALF_LN2, HALF_LN2), terms)


def atanh_fit(name: str, largest: float, terms: int) -> Fit:
    return Fit(
        name,
        f"2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= {largest}.",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        of_root(lambda s: s**3 / relative(2 * mp.atanh(s))),
        (0, largest**2),
        terms,
    )


def fits() -> list[Fit]:
    return [
        exp_fit("exp", lambda r: r / ulp(mp.exp(r)), 5),
        exp_fit("sigmoid", lambda r: r / relative(mp.exp(r)), 6),
        Fit(
            "exp2",
            "2^r = 1 + r P(r) for |r| <= 1 / 2.",
            lambda r: (2**r - 1) / r,
            lambda r: r / relative(2**r),
            (-0.5, 0.5),
            5,
        ),
        atanh_fit("log", 0.1716, 3),
        atanh_fit("softplus", 0.3334, 4),
        Fit(
            "tanh_inner",
            "tanh(x) = x - x^3 / P(x^2) for |x| <= 1.",
            of_root(lambda x: x**3 / (x - mp.tanh(x))),
            of_root(lambda x: (x - mp.tanh(x)) ** 2 / x**3 / ulp(mp.tanh(x))),
            (0, 1),
            4,
        ),
        Fit(
            "tanh_outer",
            "e^(2 r) = 1 + r P(r) for |r| <= ln(2) / 4, weighted for x = r + 2 ln(2).",
            lambda r: mp.expm1(2 * r) / r,
            lambda r: r * 32 / (1 + 16 * mp.exp(2 * r)) ** 2 / ulp(0.5) * (2 if r > -0.04 else 1),
            (-HALF_LN2 / 2, HALF_LN2 / 2),
            5,
        ),
        Fit(
            "tanh_fast",
            "tanh(r) = r + r^3 P(r^2) for |r| <= ln(2) / 4.",
            of_root(lambda r: (mp.tanh(r) - r) / r**3),
            of_root(lambda r: r**3 / relative(mp.tanh(r))),
            (0, HALF_LN2**2 / 4),
            2,
        ),
        Fit(
            "erf_inner",
            "erf(x) = x - x P(x^2) for |x| <= 1.",
            of_root(lambda x: 1 - mp.erf(x) / x),
            of_root(lambda x: x / relative(mp.erf(x))),
            (0, 1),
            6,
        ),
        Fit(
            "erf_outer",
            "erf(1 + d) = 1 - (P(d) / Q(d))^2 for 0 <= d <= 3.",
            lambda d: mp.sqrt(mp.erfc(1 + d)),
            lambda d: 2 * mp.sqrt(mp.erfc(1 + d)) / ulp(0.5),
            (0, 3),
            5,
            4,
        ),
        Fit(
            "gelu",
            "erfc(a / sqrt(2)) = 2^(a (gelu_slope + a P(a) / Q(a))) for 0 <= a <= 14.5.",
            lambda a: (mp.log(2 * normal_tail(a), 2) / a - gelu_slope()) / a,
            # The tail is allowed an error that grows like that of rounding the exponent.
            lambda a: a**2 * mp.ln2 / relative(1 + a**2),
            (0, 14.5),
            4,
            3,
        ),
        Fit(
            "gelu_fast",
            "erfc(a / sqrt(2)) / 2 = 1 / P(a)^16 for 0 <= a <= 6.",
            lambda a: normal_tail(a) ** (-1 / 16),
            lambda a: 16 * normal_tail(a) ** (17 / 16) * max(a, 1) / ulp(0.5),
            (0, 6),
            7,
        ),
    ]


def literal(value: float) -> str:
    return np.format_float_scientific(np.float32(value), unique=True, trim="0") + "F"


def declaration(name: str, values: Array) -> str:
    lines = "".join(f"    {literal(value)},\n" for value in values)
    return f"inline constexpr std::array {name}{{\n{lines}}};"


def main() -> None:
    mp.mp.dps = 50
    print("// Written by scripts/fit_coefficients.py. Each polynomial starts at its constant term.")
    print("#pragma once\n\n#include <array>\n\nnamespace eltjit::jit::coefficients {\n\n// clang-format off")
    print(f"inline constexpr float gelu_slope = {literal(float(gelu_slope()))};")
    for fit in fits():
        coefficients, error = solve(fit)
        print(f"{fit.name}: {error:.3f} ULP", file=sys.stderr)
        print(f"\n// {fit.comment}\n{declaration(fit.name, coefficients[: fit.terms])}")
        if fit.denominator_terms:
            print(declaration(f"{fit.name}_denominator", np.append(coefficients[fit.terms :], 1)))
    print("// clang-format on\n\n}  // namespace eltjit::jit::coefficients")


if __name__ == "__main__":
    main()
