"""Generated functions of NumPy arrays, plain and decorated."""

import math

import numpy as np
from generating import Forms, Writer, for_each
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import eltjit


class NumPy:
    types = [
        "bool",
        "uint8",
        "int8",
        "int16",
        "uint16",
        "uint32",
        "int32",
        "int64",
        "float16",
        "float32",
        "float64",
    ]
    steps = [2, -1]
    permute = staticmethod(np.transpose)

    @staticmethod
    def scope():
        def tame(x):
            """Whole numbers, which add up exactly in any order."""
            return np.where(abs(x) < 16, np.trunc(x), 1).astype(x.dtype)

        def castable(x):
            """C defines a conversion to an integer only within its range."""
            return np.where(abs(x) < 100, x, 0)

        def places(x, extent):
            """Indices from both ends."""
            return castable(x).astype(np.int64) % (2 * extent) - extent

        names = {"tame": tame, "castable": castable, "places": places, "windows": sliding_window_view}
        return {"np": np, "math": math, "special": special, **names}

    @staticmethod
    def array(values, dtype):
        with np.errstate(all="ignore"):
            return np.array(values).astype(dtype)

    @staticmethod
    def type_text(name):
        return f"np.{name}"

    @staticmethod
    def to_numpy(value):
        return np.asarray(value)

    @staticmethod
    def epsilon(value):
        return value.dtype.kind == "f" and float(np.finfo(value.dtype).eps)

    @staticmethod
    def is_suitable(value):
        return isinstance(value, np.ndarray | np.generic) and value.size < 3000 and value.ndim < 7

    @staticmethod
    def sharing(values):
        return [[isinstance(a, np.ndarray) and np.shares_memory(a, b) for a in values] for b in values]


FORMS = Forms(
    views="""
        {x}[{index}]; {x}[{index}]; {x}[{index}]; {x}[{index}]; {x}.T; {x}.swapaxes({axis}, {other})
        np.moveaxis({x}, {axis}, {other}); np.«flip expand_dims»({x}, {axis}); {x}.reshape({shape})
        {x}.«ravel flatten copy squeeze»(); np.«array asarray zeros_like»({x}); np.full_like({x}, {k})
        np.broadcast_to({x}, (2, *{x}.shape)); np.ones({x}.shape, {type}); {x} + np.arange({x}.shape[-1])
        {x}[{index}] «= +=» {k}; {x}[{index}] = {y}; {x}[1:] += {x}[:-1]; {x}[...] = {x}[::-1]
        {x} += {y}; {x} *= {k}; {x} -= {y} * {k}; np.sort({x} + 0, axis={axis}) + 0
        np.«concatenate stack»([{x}, {x}[::-1], {x} * 2], {axis}); np.«hstack vstack column_stack»(({x}, {x}))
        np.roll({x}, -{small}, «{axes} None»); np.roll({x}, {small}, {axis}); windows({x}, {small}, {axis})
        np.pad({x}, ({small}, 1), '«constant edge wrap reflect symmetric»'); np.pad({x}, 1, constant_values=2)
        {x}[[0, -1]]; {x}[..., np.arange({small})[:, None]]; np.take({x}, [0, -1, 0], «{axis} None»)
    """,
    exact="""
        {x} «+ - * / // % & | ^ << >> < <= == != + - *» {y}; {x} «+ - * / // % & << > ==» {k}
        {k} «- / // % <=» {x}; «- ~ +»{x}; {x} ** «2 0.5 -1»; ({x} > 0) ** 2; {x} * 2 ** -abs(int(k0 == k0))
        np.«abs sign sqrt square floor ceil trunc rint isnan isinf isfinite logical_not reciprocal all»({x})
        np.«maximum fmax»({x}, {y}) + 0; np.minimum({x}, {k}) + 0; np.logical_and({x}, {y}); {x} * (k0 + k1)
        np.where({y}, {x}, {k}); np.where({x} > {y}, {y}, {z}); np.where({x} > 0, 1.0, 0.5)
        castable({x}).astype({type}); {x}.astype(«np.float32 bool»); np.add({x}, {y}, dtype=np.float64)
        np.multiply({x}, {y}, out={x}.copy(), where={z} > 0); _ = np.subtract({y}, {z}, out={x})
        {x}[{x} > {k}] = {k}; {x}.max({axis}, keepdims={keep}) + 0; np.min({x}, {axes}) + 0; {x}.any({axis})
        tame({x}).sum({axes}, keepdims={keep}) + 0; np.sum({x} > 0); {x} if k0 > k1 else {y}
        {x}[places({y}, len({x}))]; {x}[..., places({y}, {x}.shape[-1])]
        {x}[0, None, places({y}, {x}.shape[1])]
        {x}[places({y}, len({x})), :, places({z}, {x}.shape[2])]; {x}[places({y}, 2), places({z}, 1)]
        {x}.take(places({y}, {x}.shape[{axis}]), {axis}); np.concatenate([{x}, {y}], «{axis} None»)
        np.take_along_axis({x}, {x}.argmax({axis}, keepdims=True), {axis}); np.fmod({x}, {y})
        np.copysign({x}, tame({y}))
        np.clip({x}, «{k} None {y}», {z}) + 0; {x}.clip({k}, 3) + 0; np.nan_to_num({x})
        np.nan_to_num({x}, nan={k}, posinf=7)
        np.select([{x} > 1, {y} < 0], [{y}, {z}], {k}); np.diff({x}, {small}, {axis}); np.round({x}, «0 2»)
        np.«argmin argmax nanargmin nanargmax count_nonzero»({x}, {axis}); {x}.«argmin argmax»()
        np.ptp({x}, {axes}) + 0
        np.«nanmin nanmax»({x}, {axes}, keepdims={keep}) + 0; np.sign({x}).prod({axis}) + 0
        np.outer({x}, {y})
        np.«cumsum nancumsum»(tame({x}), {axis}) + 0; tame({x}).cumsum() + 0
        np.«nansum nanprod»(np.sign({x}), {axes}) + 0
    """,
    rounded="""
        np.«exp expm1 log log2 log10 log1p tanh sin cos radians»({x}); {x} ** «{k} {y}»; {k} ** {x}
        np.logaddexp({x}, {y}); tame({x}).mean({axes}); tame({x}).var({axis}, ddof=1)
        np.std(tame({x}), keepdims={keep}); np.«arctan2 hypot logaddexp2»({x}, {y})
        np.«exp2 tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh»({x})
        special.«erf erfc expit ndtr»({x})
        np.«nanmean nanvar nanstd»(np.where({y} > 0, np.nan, tame({x})), {axes}, keepdims={keep})
        np.linalg.norm(tame({x}), «None 1 2 np.inf», {axis}); np.linalg.norm(tame({x}))
    """,
    smooth="""
        {x} «+ *» {y}; {x} - {k} * {y}; {x} / (1 + {y} * {y}); np.tanh({x}); np.exp(-abs({x}))
        {x}.sum({axis}, keepdims={keep}); {x} - {x}.mean({axes}, keepdims=True); {x}.max({axis})
        {x}.var({axes}); np.exp({x} / 30) / np.exp({x} / 30).sum({axis}, keepdims=True)
        {x} @ {x}.swapaxes(-1, -2) / 8; {x}[..., None] * {y}[..., None, :]; np.maximum({x}, {y})
        np.sqrt({x} ** 2 + 1)
    """,
)


def test_generated_functions(seeds):
    fused = []

    def check(seed, note):
        note(writer := Writer(seed, NumPy))
        plain = writer.write(FORMS)
        decorated = eltjit.jit(plain)
        # The later calls have other numbers, and the last has one array twice.
        for data in range(3):
            writer.compare(plain, decorated, lambda data=data: writer.arguments(data))
        writer.compare(
            plain,
            decorated,
            lambda: (lambda first, _, *rest: [first, first[...], *rest])(*writer.arguments(0)),
        )
        fused.append("as it is written" not in decorated.explain(*writer.arguments(0)))

    for_each(seeds(1200), check)
    assert np.mean(fused) > 0.85
