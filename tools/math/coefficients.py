"""Fits the polynomials of vector math, and prints lib/Conversion/MathToArith/Coefficients.h.

Each is a weighted least-squares fit at Chebyshev's nodes, which comes close to the minimax one. The
coefficients are rounded one at a time, and the later ones are fitted again to make up for that.
It needs mpmath. Format its output with clang-format.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

mp.mp.dps = 80
NODES = 120
SINGLE, DOUBLE = 24, 53
# Reduced arguments may leave their interval by a rounding error.
SLACK = 1.001

Function = Callable[[Any], Any]


@dataclass
class Fit:
    """A polynomial P(x) for `target`, whose error times `weight` is the error of the result."""

    name: str
    meaning: str
    target: Function
    weight: Function
    interval: tuple[Any, Any]
    # For each precision of the coefficients, how many bits of the result must be right.
    bits: dict[int, float]


def round_to(value: Any, precision: int) -> Any:
    with mp.workprec(precision):
        return +value


def solve(fit: Fit, precision: int) -> list[Any]:
    """The fewest coefficients that are exact enough, the lowest first."""
    low, high = fit.interval
    nodes = [low + (high - low) * (1 + mp.cospi((i + 0.5) / NODES)) / 2 for i in range(NODES)]
    columns = [[fit.weight(x) for x in nodes]]
    wanted = [fit.target(x) * weight for x, weight in zip(nodes, columns[0], strict=True)]
    bound = mp.mpf(2) ** -fit.bits[precision]

    def fit_rest(rest: list[Any], basis: list[list[Any]]) -> Any:
        gram = mp.matrix([[mp.fdot(a, b) for b in basis] for a in basis])
        return mp.lu_solve(gram, [mp.fdot(a, rest) for a in basis])

    def subtract(rest: list[Any], factor: Any, column: list[Any]) -> list[Any]:
        return [r - factor * c for r, c in zip(rest, column, strict=True)]

    while len(columns) < 30:
        columns.append([c * x for c, x in zip(columns[-1], nodes, strict=True)])
        rest = wanted
        for factor, column in zip(fit_rest(wanted, columns), columns, strict=True):
            rest = subtract(rest, factor, column)
        if max(map(abs, rest)) > bound:
            continue
        rest, found = wanted, []
        for first, column in enumerate(columns):
            found.append(round_to(fit_rest(rest, columns[first:])[0], precision))
            rest = subtract(rest, found[-1], column)
        if max(map(abs, rest)) <= bound:
            return found
    raise ValueError(f"{fit.name} cannot be made that exact")


def odd(name: str, meaning: str, f: Function, end: Any, bits: dict[int, float]) -> Fit:
    """f(x) = x + x^3 P(x^2), up to x = `end`."""
    return Fit(
        name,
        meaning,
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        (0, end**2 * SLACK),
        bits,
    )


def scaled_erfc(q: Any) -> Any:
    x = 4 * (0.5 + q) / (0.5 - q)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def erfc_up_to(name: str, end: float, bits: dict[int, float]) -> Fit:
    return Fit(
        name,
        f"erfc(x) e^(x^2) (1 + 2x) = 1 + u P(u - 1/2), for u = x / (x + 4) and x <= {end}",
        lambda q: (scaled_erfc(q) - 1) / (q + 0.5),
        lambda q: (q + 0.5) / scaled_erfc(q),
        (-0.5, mp.mpf(end) / (end + 4) - 0.5),
        bits,
    )


USUAL = {SINGLE: 25.5, DOUBLE: 55.0}
HALF_LN2 = mp.ln2 / 2 * SLACK
ROOT2 = mp.sqrt(2)
# The greatest (m - 1) / (m + 1), for m between the roots of 1/2 and 2.
RATIO = (ROOT2 - 1) / (ROOT2 + 1)


def exp2(name: str, bits: dict[int, float]) -> Fit:
    meaning = "2^x = 1 + x P(x), for |x| <= 1/2"
    return Fit(name, meaning, lambda x: (2**x - 1) / x, lambda x: x / 2**x, (-0.5, 0.5), bits)


FITS = [
    Fit(
        "kExpm1",
        "e^x - 1 = x + x^2 P(x), for |x| <= ln(2) / 2",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        (-HALF_LN2, HALF_LN2),
        USUAL,
    ),
    exp2("kExp2", USUAL),
    exp2("kShortExp2", {DOUBLE: 28}),
    Fit(
        "kLog1p",
        "ln(1 + x) = x + x^2 P(x), for 1 + x between the roots of 1/2 and 2",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        ((1 / ROOT2 - 1) * SLACK, (ROOT2 - 1) * SLACK),
        {SINGLE: 24.5},
    ),
    odd("kAtanh", "atanh(x) = x + x^3 P(x^2), for |x| < 0.172", mp.atanh, RATIO, {DOUBLE: 55}),
    Fit(
        "kShortLog2",
        "log2((1 + x) / (1 - x)) = x P(x^2), for |x| < 0.172",
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2,
        lambda z: mp.ln2 / 2,
        (0, RATIO**2 * SLACK),
        {DOUBLE: 35},
    ),
    Fit(
        "kLongAtanh",
        "atanh(x) = x + x^3 / 3 + x^5 P(x^2), for |x| < 0.172",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        (0, RATIO**2 * SLACK),
        {DOUBLE: 65},
    ),
    Fit(
        "kInverseCbrt",
        "x^(-1/3) = P(x), roughly, for x between the roots of 1/2 and 2",
        lambda x: 1 / mp.cbrt(x),
        mp.cbrt,
        (1 / ROOT2, ROOT2),
        {SINGLE: 16, DOUBLE: 16},
    ),
    odd("kSin", "sin(x) = x + x^3 P(x^2), for |x| <= pi/4", mp.sin, mp.pi / 4, USUAL),
    Fit(
        "kCos",
        "cos(x) = 1 + x^2 P(x^2), for |x| <= pi/4",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        (0, (mp.pi / 4) ** 2 * SLACK),
        USUAL,
    ),
    odd("kAtan", "atan(x) = x + x^3 P(x^2), for |x| <= 1", mp.atan, 1, USUAL),
    odd("kAsin", "asin(x) = x + x^3 P(x^2), for |x| <= 1/2", mp.asin, 0.5, USUAL),
    Fit(
        "kErf",
        "erf(x) = x + x P(x^2), for |x| <= 1",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (0, 1),
        {DOUBLE: 55},
    ),
    erfc_up_to("kErfc", 10.25, {SINGLE: 25}),
    erfc_up_to("kErfc", 27.5, {DOUBLE: 54}),
]

HEAD = """\
//===- Coefficients.h - The polynomials of vector math ----------*- C++ -*-===//

// Written by tools/math/coefficients.py. The highest coefficient comes first.

#ifndef TIR_LIB_CONVERSION_MATHTOARITH_COEFFICIENTS_H
#define TIR_LIB_CONVERSION_MATHTOARITH_COEFFICIENTS_H

namespace mlir::tir::formula {
"""
TAIL = """\
} // namespace mlir::tir::formula

#endif // TIR_LIB_CONVERSION_MATHTOARITH_COEFFICIENTS_H"""


def main() -> None:
    print(HEAD)
    for fit in FITS:
        print(f"/// {fit.meaning}.")
        for precision in fit.bits:
            suffix, style = ("F32", ".9g") if precision == SINGLE else ("F64", "")
            numbers = ", ".join(format(float(c), style) for c in reversed(solve(fit, precision)))
            print(f"inline constexpr double {fit.name}{suffix}[] = {{{numbers}}};")
        print()
    print(TAIL)


if __name__ == "__main__":
    main()
