"""NumPy functions as people write them, and their arguments of about a million elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

Array = Any


def black_scholes(spot: Array, strike: Array, years: Array, rate: float, volatility: float) -> Array:
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    return spot * special.ndtr(d1) - strike * np.exp(-rate * years) * special.ndtr(d1 - spread)


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    lat1, lon1, lat2, lon2 = map(np.radians, (lat1, lon1, lat2, lon2))
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


def laplace(u: Array) -> Array:
    new = u.copy()
    new[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return new


def nearest(points: Array, centres: Array) -> Array:
    return ((points[:, None] - centres[None]) ** 2).sum(-1).argmin(1)


def normalise(image: Array, mean: Array, deviation: Array) -> Array:
    return ((image.astype(mean.dtype) / 255 - mean) / deviation).transpose(2, 0, 1).copy()


def adam(p: Array, g: Array, m: Array, v: Array, step: int) -> Array:
    m *= 0.9
    m += 0.1 * g
    v *= 0.999
    v += 0.001 * g * g
    p -= 1e-3 * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
    return p


def cross_entropy(logits: Array, labels: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return -logs[np.arange(len(labels)), labels].mean()


def gelu(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def standardise(x: Array) -> Array:
    return np.clip((x - np.nanmean(x, axis=1, keepdims=True)) / np.nanstd(x, axis=1, keepdims=True), -3, 3)


def path_length(points: Array) -> Array:
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def edges(image: Array) -> Array:
    padded = np.pad(image, 1)
    return np.hypot(padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1])


def huber(predicted: Array, actual: Array, delta: float) -> Array:
    error = np.abs(predicted - actual)
    return np.where(error < delta, 0.5 * error**2, delta * (error - 0.5 * delta)).mean()


def arguments(dtype: Any, side: int = 1000) -> dict[Callable[..., Any], tuple[Any, ...]]:
    """For each function. The largest array has about side² elements."""
    random, count = np.random.default_rng(0), side * side

    def between(low: float, high: float, *shape: int) -> Array:
        return random.uniform(low, high, shape or count).astype(dtype)

    image = random.integers(256, size=(side * 3 // 5, side * 3 // 5, 3), dtype=np.uint8)
    return {
        black_scholes: (between(5, 30), between(1, 100), between(0.25, 10), 0.02, 0.3),
        haversine: tuple(between(-40, 40) for _ in range(4)),
        laplace: (between(0, 1, side, side),),
        nearest: (between(-1, 1, 2 * side, 8), between(-1, 1, side // 16 + 2, 8)),
        normalise: (image, between(0.4, 0.5, 3), between(0.2, 0.3, 3)),
        adam: (between(-1, 1), between(-1, 1), between(-1, 1), between(0, 1), 10),
        cross_entropy: (between(-5, 5, side, side), random.integers(side, size=side)),
        gelu: (between(-4, 4),),
        standardise: (between(-4, 4, side, side),),
        path_length: (between(-1, 1, count // 3, 3),),
        edges: (between(0, 1, side, side),),
        huber: (between(-2, 2), between(-2, 2), 1.0),
    }
