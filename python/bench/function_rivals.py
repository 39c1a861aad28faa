"""The functions of functions.py for Numba, as loops, and for JAX."""

import math
import types
from collections.abc import Callable
from typing import Any

import functions
import jax
import numba
import numpy as np
from functions import Array

jax.config.update("jax_enable_x64", True)
LOOPS: dict[str, Callable[..., Any]] = {}


def by_hand(function: Callable[..., Any]) -> None:
    """Constants take the arrays' type, here `real`, so that f32 stays f32. NaN stays possible."""
    flags = {"nsz", "arcp", "contract", "afn", "reassoc"}
    LOOPS[function.__name__] = numba.njit(function, fastmath=flags, error_model="numpy")


@by_hand
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, volatility: float) -> Array:
    real, z = spot.dtype.type, np.empty_like(spot)
    r, v, root = real(rate), real(volatility), real(-math.sqrt(0.5))
    for i in range(len(z)):
        spread = v * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (r + v * v / real(2)) * years[i]) / spread
        discounted = strike[i] * math.exp(-r * years[i])
        z[i] = (spot[i] * math.erfc(d1 * root) - discounted * math.erfc((d1 - spread) * root)) / real(2)
    return z


@by_hand
def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    real, z = lat1.dtype.type, np.empty_like(lat1)
    degree, half = real(math.pi / 180), real(math.pi / 360)
    for i in range(len(z)):
        north, east = math.sin((lat2[i] - lat1[i]) * half), math.sin((lon2[i] - lon1[i]) * half)
        a = north * north + math.cos(lat1[i] * degree) * math.cos(lat2[i] * degree) * east * east
        z[i] = real(2 * 6371) * math.atan2(math.sqrt(a), math.sqrt(real(1) - a))
    return z


@by_hand
def laplace(u: Array) -> Array:
    new, quarter = np.empty_like(u), u.dtype.type(0.25)
    new[0], new[-1], new[:, 0], new[:, -1] = u[0], u[-1], u[:, 0], u[:, -1]
    for i in range(u.shape[0] - 2):
        for j in range(u.shape[1] - 2):
            new[i + 1, j + 1] = quarter * (u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])
    return new


@by_hand
def nearest(points: Array, centres: Array) -> Array:
    real, found = points.dtype.type, np.zeros(len(points), np.int64)
    for i in range(len(points)):
        least = real(math.inf)
        for j in range(len(centres)):
            distance = real(0)
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[j, k]) ** 2
            if distance < least:
                least, found[i] = distance, j
    return found


@by_hand
def normalise(image: Array, mean: Array, deviation: Array) -> Array:
    real, z = mean.dtype.type, np.empty((3, image.shape[0], image.shape[1]), mean.dtype)
    for channel in range(3):
        centre, spread = mean[channel], deviation[channel]
        for i in range(image.shape[0]):
            for j in range(image.shape[1]):
                z[channel, i, j] = (real(image[i, j, channel]) / real(255) - centre) / spread
    return z


@by_hand
def adam(p: Array, g: Array, m: Array, v: Array, step: int) -> Array:
    real = p.dtype.type
    first, second = real(1e-3 / (1 - 0.9**step)), real(1 / (1 - 0.999**step))
    for i in range(len(p)):
        m[i] = real(0.9) * m[i] + real(0.1) * g[i]
        v[i] = real(0.999) * v[i] + real(0.001) * g[i] * g[i]
        p[i] -= first * m[i] / (math.sqrt(v[i] * second) + real(1e-8))
    return p


@by_hand
def cross_entropy(logits: Array, labels: Array) -> Array:
    real = logits.dtype.type
    loss = real(0)
    for i in range(len(labels)):
        largest, total = logits[i].max(), real(0)
        for j in range(logits.shape[1]):
            total += math.exp(logits[i, j] - largest)
        loss += math.log(total) + largest - logits[i, labels[i]]
    return loss / len(labels)


@by_hand
def gelu(x: Array) -> Array:
    real, z = x.dtype.type, np.empty_like(x)
    for i in range(len(z)):
        z[i] = (
            real(0.5) * x[i] * (real(1) + math.tanh(real(0.7978845608) * (x[i] + real(0.044715) * x[i] ** 3)))
        )
    return z


@by_hand
def standardise(x: Array) -> Array:
    real, z = x.dtype.type, np.empty_like(x)
    for i in range(len(x)):
        row, total, squares, count = x[i], real(0), real(0), real(0)
        for j in range(len(row)):
            total += row[j] if row[j] == row[j] else real(0)
            count += real(row[j] == row[j])
        mean = total / count
        for j in range(len(row)):
            squares += (row[j] - mean) ** 2 if row[j] == row[j] else real(0)
        for j in range(len(row)):
            z[i, j] = min(max((row[j] - mean) / math.sqrt(squares / count), real(-3)), real(3))
    return z


@by_hand
def path_length(points: Array) -> Array:
    total = points.dtype.type(0)
    for i in range(len(points) - 1):
        squares = points.dtype.type(0)
        for k in range(points.shape[1]):
            squares += (points[i + 1, k] - points[i, k]) ** 2
        total += math.sqrt(squares)
    return total


@by_hand
def edges(image: Array) -> Array:
    padded, z = np.zeros((image.shape[0] + 2, image.shape[1] + 2), image.dtype), np.empty_like(image)
    for i in range(z.shape[0]):
        for j in range(z.shape[1]):
            padded[i + 1, j + 1] = image[i, j]
    for i in range(z.shape[0]):
        for j in range(z.shape[1]):
            z[i, j] = math.sqrt(
                (padded[i + 1, j + 2] - padded[i + 1, j]) ** 2
                + (padded[i + 2, j + 1] - padded[i, j + 1]) ** 2
            )
    return z


@by_hand
def huber(predicted: Array, actual: Array, delta: float) -> Array:
    real = actual.dtype.type
    total, limit, half = real(0), real(delta), real(0.5)
    for i in range(len(actual)):
        error = abs(predicted[i] - actual[i])
        total += half * error * error if error < limit else limit * (error - half * limit)
    return total / len(actual)


def _laplace_of_jax(u: Array) -> Array:
    return u.at[1:-1, 1:-1].set(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))


def for_jax(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[[], Any]:
    """The same code with JAX's names. Its arrays never change, so Adam's moments are not stored."""
    names = {"np": jax.numpy, "special": jax.scipy.special}
    own = _laplace_of_jax if function is functions.laplace else types.FunctionType(function.__code__, names)
    compiled, held = jax.jit(own), [jax.device_put(one) if np.ndim(one) else one for one in arguments]
    return lambda: compiled(*held).block_until_ready()
