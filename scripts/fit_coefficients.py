#!/usr/bin/python3
"""Fits the polynomials and tables of jit/math and prints jit/math/coefficients.hpp.

Each fit minimises the largest error that it causes in its operator's result, counted in ULP.
Those errors go to stderr. They leave out rounding, which eltjit-accuracy measures.
"""

import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import mpmath as mp
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.longdouble]
Function = Callable[[mp.mpf], mp.mpf]
Choice = TypeVar("Choice")
# A name in the header, its comment, and its numbers.
Entry = tuple[str, str, list[float]]

HALF_LN2 = 0.3467  # With room for the rounding of the argument's reduction.
PIECES = 32  # What two AVX-512 registers hold.


@dataclass(frozen=True)
class Format:
    name: str
    mantissa_bits: int

    def pick(self, f32: Choice, f64: Choice) -> Choice:
        return f32 if self.name == "f32" else f64

    def round(self, value: mp.mpf) -> float:
        return self.pick(float(np.float32(value)), float(value))

    def ulp(self, value: mp.mpf) -> mp.mpf:
        return mp.ldexp(1, mp.frexp(value)[1] - self.mantissa_bits - 1)

    def relative(self, value: mp.mpf) -> mp.mpf:
        """The smallest that an ULP can be beside `value`."""
        return mp.ldexp(value, -self.mantissa_bits - 1)


F32 = Format("f32", 23)
F64 = Format("f64", 52)


@dataclass(frozen=True)
class Fit:
    """`target` on `interval`. An error e in it moves the result by e * `weight` ULP."""

    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: int
    denominator_terms: int = 0  # Beside a leading 1.
    points: int = 600
    iterations: int = 400


def least_squares(matrix: Array, values: Array) -> Array:
    """By modified Gram-Schmidt, as LAPACK has no long double and f64 is too coarse to fit f64."""
    columns = np.vstack([matrix.T, values])
    count = matrix.shape[1]
    triangle = np.zeros((count, count + 1), np.longdouble)
    for k in range(count):
        triangle[k, k:] = columns[k:] @ columns[k] / (columns[k] @ columns[k])
        columns[k + 1 :] -= np.outer(triangle[k, k + 1 :], columns[k])
    solution = np.zeros(count, np.longdouble)
    for k in reversed(range(count)):
        solution[k] = triangle[k, -1] - triangle[k, :-1] @ solution
    return solution


def minimax(basis: Array, values: Array, weights: Array, denominator: Array, iterations: int) -> Array:
    """Lawson's reweighted least squares. `denominator @ [*solution, 1]` divides each residual."""
    emphasis = np.ones_like(values)
    scale = weights
    solution = np.zeros(basis.shape[1], np.longdouble)
    for _ in range(iterations):
        rows = np.sqrt(emphasis) * scale
        solution = least_squares(basis * rows[:, None], values * rows)
        scale = weights / np.abs(denominator @ np.append(solution, 1))
        emphasis *= np.abs(basis @ solution - values) * scale + 1e-30
        emphasis = emphasis / emphasis.max() + 1e-12
    return solution


def solve(fit: Fit, form: Format) -> tuple[list[float], float]:
    """The coefficients, numerator then denominator, and their worst error."""
    low, high = fit.interval
    nodes = low + (high - low) * (1 - np.cos(np.pi * (np.arange(fit.points) + 0.5) / fit.points)) / 2
    target = np.array([np.longdouble(str(fit.target(mp.mpf(node)))) for node in nodes])
    weights = np.array([abs(float(fit.weight(mp.mpf(node)))) for node in nodes], np.longdouble)
    above = np.vander(nodes.astype(np.longdouble), fit.terms, increasing=True)
    below = np.vander(nodes.astype(np.longdouble), fit.denominator_terms + 1, increasing=True)
    basis = np.hstack([above, -target[:, None] * below[:, :-1]])
    denominator = np.hstack([np.zeros_like(above), below])
    values = target * below[:, -1]

    # Round one coefficient at a time, so that the others make up for it.
    rounded: list[float] = []
    iterations = form.pick(fit.iterations, 30)  # A step in degree gains f64 far more than convergence does.
    for k in range(basis.shape[1]):
        rounded.append(form.round(minimax(basis[:, k:], values, weights, denominator[:, k:], iterations)[0]))
        values = values - basis[:, k] * rounded[k]
        denominator[:, -1] += denominator[:, k] * rounded[k]
    return rounded, float(np.max(np.abs(values / denominator[:, -1]) * weights))


def of_root(function: Function) -> Function:
    """The same function, of the square of its argument."""
    return lambda w: function(mp.sqrt(w))


def normal_tail(a: mp.mpf) -> mp.mpf:
    return mp.ncdf(-a)


def gelu_slope(form: Format) -> float:
    return form.round(-mp.sqrt(2 / mp.pi) / mp.ln2)


def exp_fit(weight: Function, terms: int, largest: float = HALF_LN2) -> Fit:
    return Fit(lambda r: mp.expm1(r) / r, weight, (-largest, largest), terms)


def atanh_fit(form: Format, largest: float, terms: int) -> Fit:
    return Fit(
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        of_root(lambda s: s**3 / form.relative(2 * mp.atanh(s))),
        (0, largest**2),
        terms,
    )


def shared_fits(form: Format) -> Iterator[tuple[str, str, Fit]]:
    pick, ulp, relative = form.pick, form.ulp, form.relative
    comment = "e^r = 1 + r P(r) for |r| <= ln(2) / 2."
    yield "exp", comment, exp_fit(lambda r: r / ulp(mp.exp(r)), pick(5, 11))
    yield "sigmoid", comment, exp_fit(lambda r: r / relative(mp.exp(r)), pick(6, 11))

    fit = Fit(lambda r: (2**r - 1) / r, lambda r: r / relative(2**r), (-0.5, 0.5), pick(5, 11))
    yield "exp2", "2^r = 1 + r P(r) for |r| <= 1 / 2.", fit

    fit = Fit(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / relative(mp.expm1(r)),
        (-HALF_LN2, HALF_LN2),
        pick(5, 10),
    )
    yield "expm1", "e^r - 1 = r + r^2 P(r) for |r| <= ln(2) / 2.", fit

    comment = "2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= "
    yield "log", comment + "0.1716.", atanh_fit(form, 0.1716, pick(3, 7))
    yield "softplus", comment + "1 / 3.", atanh_fit(form, 0.3334, pick(4, 10))

    fit = Fit(
        of_root(lambda s: (2 * mp.atanh(s / 2) - s) / s**3),
        # An exponent as large as a finite result allows magnifies the error.
        of_root(lambda s: s**3 * pick(104, 745) / relative(s)),
        (0, 0.0607**2),
        pick(2, 5),
    )
    yield "pow", "2 atanh(s / 2) = s + s^3 P(s^2) for |s| <= 0.0607.", fit

    fit = Fit(
        of_root(lambda r: (mp.sin(r) - r) / r**3),
        of_root(lambda r: r**3 / ulp(mp.sin(r))),
        (0, pick(1.595, 1.572) ** 2),
        pick(4, 8),
    )
    yield "sin", "sin(r) = r + r^3 P(r^2) for |r| up to a little past pi / 2.", fit

    fit = Fit(
        of_root(lambda r: (mp.tanh(r) - r) / r**3),
        of_root(lambda r: r**3 / relative(mp.tanh(r))),
        (0, HALF_LN2**2 / 4),
        pick(2, 6),
    )
    yield "tanh_reduced", "tanh(r) = r + r^3 P(r^2) for |r| <= ln(2) / 4.", fit

    fit = Fit(
        of_root(lambda x: 1 - mp.erf(x) / x), of_root(lambda x: x / relative(mp.erf(x))), (0, 1), pick(6, 12)
    )
    yield "erf_inner", "erf(x) = x - x P(x^2) for |x| <= 1.", fit

    fit = Fit(
        lambda d: mp.sqrt(mp.erfc(1 + d)),
        lambda d: 2 * mp.sqrt(mp.erfc(1 + d)) / ulp(0.5),
        (0, pick(3, 5)),
        *pick((5, 4), (11, 11)),
    )
    yield "erf_outer", "erf(1 + d) = 1 - (P(d) / Q(d))^2 from d = 0 to where it rounds to 1.", fit

    # In f32 the tail is allowed an error that grows like that of rounding the exponent. In f64 its absolute
    # error counts, until that would leave it less than nine digits.
    allowance: Function = pick(
        lambda a: 1 + a**2, lambda a: min(max(1, normal_tail(1) / normal_tail(a) / max(a, 1)), 1e7)
    )
    fit = Fit(
        lambda a: (mp.log(2 * normal_tail(a), 2) / a - gelu_slope(form)) / a,
        lambda a: a**2 * mp.ln2 / relative(allowance(a)),
        (0, pick(14.5, 38.6)),
        *pick((4, 3), (10, 9)),
    )
    yield "gelu", "erfc(a / sqrt(2)) = 2^(a (gelu_slope + a P(a) / Q(a))) from a = 0 to underflow.", fit


def odd_fit(function: Function, form: Format, largest: float, terms: int) -> Fit:
    """Of P in function(r) = r + r^3 P(r^2)."""
    return Fit(
        of_root(lambda r: (function(r) - r) / r**3),
        of_root(lambda r: r**3 / form.relative(function(r))),
        (0, largest**2),
        terms,
    )


def erfc_centre(form: Format) -> float:
    return form.pick(2.0, 4.0)


def angle_fits(form: Format) -> Iterator[tuple[str, str, Fit]]:
    """The circular and the hyperbolic functions."""
    pick = form.pick
    for name, function, largest, end, terms in [
        ("tan", mp.tan, pick(0.8, 0.7856), "a little past pi / 4", pick(7, 15)),
        ("asin", mp.asin, 0.5, "1 / 2", pick(5, 12)),
        ("atan", mp.atan, 1, "1", pick(9, 20)),
        ("sinh", mp.sinh, HALF_LN2, "ln(2) / 2", pick(2, 5)),
    ]:
        yield (
            name,
            f"{name}(r) = r + r^3 P(r^2) for |r| up to {end}.",
            odd_fit(function, form, largest, terms),
        )
    fit = Fit(
        of_root(lambda r: (mp.cosh(r) - 1) / r**2),
        of_root(lambda r: r**2 / form.relative(1)),
        (0, HALF_LN2**2),
        pick(3, 5),
    )
    yield "cosh", "cosh(r) = 1 + r^2 P(r^2) for |r| up to ln(2) / 2.", fit


def tail_fits(form: Format) -> Iterator[tuple[str, str, Fit]]:
    fit = Fit(lambda r: (2**r - 1) / r, lambda r: r / form.ulp(2**r), (-0.5001, 0.5001), form.pick(6, 11))
    yield "exp2_alone", "2^r = 1 + r P(r) for |r| <= 1 / 2, where that is the result.", fit

    centre, last = erfc_centre(form), form.pick(10.1, 27.3)

    def scaled_erfc(t: mp.mpf) -> mp.mpf:
        a = centre * (1 + t) / (1 - t)
        return (1 + 2 * a) * mp.exp(a**2) * mp.erfc(a)

    fit = Fit(
        lambda t: scaled_erfc(t) - 1,
        lambda t: 1 / form.relative(scaled_erfc(t)),
        (-1, (last - centre) / (last + centre)),
        form.pick(10, 22),
    )
    yield "erfc", "(1 + 2 a) e^(a^2) erfc(a) = 1 + P((a - c) / (a + c)), from a = 0 to underflow.", fit


def f32_fits() -> Iterator[tuple[str, str, Fit]]:
    ulp, relative = F32.ulp, F32.relative
    fit = Fit(
        of_root(lambda x: x**3 / (x - mp.tanh(x))),
        of_root(lambda x: (x - mp.tanh(x)) ** 2 / x**3 / ulp(mp.tanh(x))),
        (0, 1),
        4,
    )
    yield "tanh_inner", "tanh(x) = x - x^3 / P(x^2) for |x| <= 1.", fit

    fit = Fit(
        lambda r: mp.expm1(2 * r) / r,
        lambda r: r * 32 / (1 + 16 * mp.exp(2 * r)) ** 2 / ulp(0.5) * (2 if r > -0.04 else 1),
        (-HALF_LN2 / 2, HALF_LN2 / 2),
        5,
    )
    yield "tanh_outer", "e^(2 r) = 1 + r P(r) for |r| <= ln(2) / 4, weighted for x = r + 2 ln(2).", fit

    fit = Fit(
        lambda a: normal_tail(a) ** (-1 / 16),
        lambda a: 16 * normal_tail(a) ** (17 / 16) * max(a, 1) / ulp(0.5),
        (0, 6),
        7,
    )
    yield "gelu_fast", "erfc(a / sqrt(2)) / 2 = 1 / P(a)^16 for 0 <= a <= 6.", fit

    comment = "e^r = 1 + r P(r) for |r| <= ln(2) / "
    yield "exp_native", comment + "64.", exp_fit(lambda r: r / relative(1), 2, 0.01084)
    yield "sigmoid_native", comment + "32.", exp_fit(lambda r: r / relative(1), 3, 0.02167)
    fit = Fit(lambda f: 2**f, lambda f: 1 / relative(2**f), (0, 1), 6)
    yield "exp2_native", "2^f = P(f) for 0 <= f <= 1.", fit


def fitted(name: str, comment: str, fit: Fit, form: Format) -> Iterator[Entry]:
    coefficients, error = solve(fit, form)
    print(f"{name}, {form.name}: {error:.3f} ULP", file=sys.stderr)
    yield name, comment, coefficients[: fit.terms]
    if fit.denominator_terms:
        yield f"{name}_denominator", "Its Q.", [*coefficients[fit.terms :], 1]


def pieces(scale: float, offset: float) -> Iterator[tuple[int, float, float]]:
    """The index and ends of each interval of a >= 0, where a * scale + offset has eight to an octave."""
    first = int(np.float32(offset).view(np.uint32)) >> 20
    for key in range(first, first + PIECES):
        low, high = (float(np.uint32(end << 20).view(np.float32)) for end in (key, key + 1))
        yield key % PIECES, max(0, (low - offset) / scale), (high - offset) / scale


def tanh_piece(low: float, high: float) -> tuple[list[float], float]:
    """About a centre whose tanh is all but an f32, so that only the last addition rounds much."""
    middle, width = (low + high) / 2, high - low

    def cost(c: float) -> mp.mpf:
        return abs(F32.round(mp.tanh(c)) - mp.tanh(c)) / F32.ulp(mp.tanh(c)) + abs(c - middle) / width

    candidates = [F32.round(middle + width * step / 1001) for step in range(-250, 251)]
    centre = min(candidates, key=cost) if low > 0 else 0
    value = F32.round(mp.tanh(centre))
    fit = Fit(
        lambda d: (mp.tanh(centre + d) - mp.tanh(centre)) / d,
        lambda d: d / F32.ulp(mp.tanh(centre + d)),
        (low - centre, high - centre),
        terms=4,
        points=60,
        iterations=30,
    )
    coefficients, error = solve(fit, F32)
    return [value, *coefficients, centre], error


def gelu_piece(low: float, high: float) -> tuple[list[float], float]:
    if low * normal_tail(low) < mp.ldexp(1, -126) and low > 0:
        return [-np.inf, 0, 0, 0], 0
    fit = Fit(
        lambda a: mp.log(4 * normal_tail(a), 2),
        lambda a: mp.ln2 / F32.relative(1 + a**2),
        (low, high),
        terms=4,
        points=60,
        iterations=30,
    )
    return solve(fit, F32)


def piecewise(
    name: str, comment: str, piece: Callable[[float, float], tuple[list[float], float]], key: list[float]
) -> Iterator[Entry]:
    solved = [piece(low, high) for _, low, high in sorted(pieces(*key))]
    print(f"{name}: {max(error for _, error in solved):.3f} ULP", file=sys.stderr)
    yield f"{name}_key", "The scale and offset that make a piece's key of a.", key
    columns = zip(*(numbers for numbers, _ in solved), strict=True)
    yield name, comment, [number for column in columns for number in column]


def native_tables() -> Iterator[Entry]:
    yield "powers_of_two", "2^(i / 32).", [F32.round(2 ** (mp.mpf(i) / PIECES)) for i in range(PIECES)]
    comment = "tanh(a) = P(a - c) in 32 pieces: all the constant terms first, and all the centres c last."
    yield from piecewise("tanh_pieces", comment, tanh_piece, [1, 0.65625])
    # The last piece starts just past 13.146, where gelu(-a) turns subnormal.
    comment = "2 erfc(a / sqrt(2)) = 2^P(a) in 32 pieces. The last gives 0."
    yield from piecewise("gelu_pieces", comment, gelu_piece, [F32.round(14 / 13.16), 1])


def constants(form: Format) -> Iterator[Entry]:
    def down(value: mp.mpf, unit: mp.mpf) -> float:
        return float(mp.floor(value / unit) * unit)

    def short_and_rest(value: mp.mpf) -> list[float]:
        short = down(value, mp.ldexp(1, -form.pick(16, 42)))
        return [short, form.round(value - short)]

    yield "gelu_slope", "The slope of log2(erfc(a / sqrt(2))) at 0.", [gelu_slope(form)]
    yield "ln2", "Rounded, and the rest.", [form.round(mp.ln2), form.round(mp.ln2 - form.round(mp.ln2))]
    yield (
        "ln2_short",
        "A part whose product with any exponent is exact, and the rest.",
        short_and_rest(mp.ln2),
    )
    yield (
        "right_angle",
        "pi / 2: rounded, and the rest.",
        [form.round(mp.pi / 2), form.round(mp.pi / 2 - form.round(mp.pi / 2))],
    )
    yield "erfc_centre", "The c of erfc.", [erfc_centre(form)]
    yield "log10_of_2", "In parts like those of ln2_short.", short_and_rest(mp.log10(2))
    logs = [short_and_rest(mp.log(mp.mpf(8 + i) / (8 if i < 4 else 16))) for i in range(8)]
    comment = "log(c) for the eight c from 3/4 to 11/8 with three bits of mantissa, by those bits: parts "
    yield "logs", comment + "like those of ln2_short, then the rests.", [x[k] for k in (0, 1) for x in logs]

    parts: list[float] = []
    for _ in range(3):
        rest = mp.pi - mp.fsum(parts)
        parts.append(down(rest, form.ulp(rest)))
    yield "pi", "In three parts. They are positive, which keeps the sign of -0.", parts

    digits: list[float] = []
    base = 2**form.mantissa_bits
    with mp.workprec(2000):
        rest = mp.ldexp(1 / mp.pi, form.pick(18, 40) - form.mantissa_bits - 1)
        for _ in range(form.pick(16, 32)):
            digits.append(float(mp.nint(rest * base) / base))
            rest = (rest - digits[-1]) * base
    comment = "2^(e - p - 1) / pi = the sum of digit[i] / 2^(p i), for p bits of mantissa. "
    yield "inverse_pi_digits", comment + "The quick reduction ends at 2^e: e is 18, or 40.", digits


def entries(form: Format) -> Iterator[Entry]:
    yield from constants(form)
    for name, comment, fit in [
        *shared_fits(form),
        *angle_fits(form),
        *tail_fits(form),
        *(f32_fits() if form == F32 else []),
    ]:
        yield from fitted(name, comment, fit, form)
    if form == F32:
        yield from native_tables()


def literal(value: float, form: Format) -> str:
    if value == -np.inf:
        return "-std::numeric_limits<float>::infinity()"
    if form == F32:
        return np.format_float_scientific(np.float32(value), unique=True, trim="0") + "F"
    return np.format_float_scientific(np.float64(value), unique=True, trim="0")


def main() -> None:
    mp.mp.dps = 60
    comments: dict[str, str] = {}
    members: dict[str, list[str]] = {}
    for form in (F32, F64):
        for name, comment, numbers in entries(form):
            comments[name] = comment
            text = f".{form.name} = {{{', '.join(literal(number, form) for number in numbers)}}},"
            lines = textwrap.fill(
                text, 110, initial_indent=" " * 4, subsequent_indent=" " * 12, break_on_hyphens=False
            )
            members.setdefault(name, []).append(lines)

    print("// Written by scripts/fit_coefficients.py. Each polynomial starts at its constant term.")
    print('#pragma once\n\n#include "jit/math/numbers.hpp"\n\n#include <limits>\n')
    print("namespace eltjit::jit::math::coefficients {\n\n// clang-format off", end="")
    for name, comment in comments.items():
        print("\n" + textwrap.fill(comment, 110, initial_indent="// ", subsequent_indent="// "))
        print(f"inline constexpr Numbers {name}{{", *members[name], "};", sep="\n")
    print("// clang-format on\n\n}  // namespace eltjit::jit::math::coefficients")


if __name__ == "__main__":
    main()
