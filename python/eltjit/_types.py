"""Facts about element types."""

from typing import Any

import numpy

from eltjit._core import DType

# NumPy, its extension ml_dtypes and PyTorch agree on these names.
NAMES = {
    DType.boolean: "bool",
    DType.u8: "uint8",
    DType.s8: "int8",
    DType.u16: "uint16",
    DType.s16: "int16",
    DType.u32: "uint32",
    DType.s32: "int32",
    DType.s64: "int64",
    DType.f8_e4m3: "float8_e4m3fn",
    DType.f8_e5m2: "float8_e5m2",
    DType.f16: "float16",
    DType.bf16: "bfloat16",
    DType.f32: "float32",
    DType.f64: "float64",
}
NAMED = {name: dtype for dtype, name in NAMES.items()}
SIZES = dict(zip(NAMES, (1, 1, 1, 2, 2, 4, 4, 8, 1, 1, 2, 2, 4, 8), strict=True))
INTEGERS = frozenset(dtype for dtype, name in NAMES.items() if "int" in name)
FLOATS = frozenset(dtype for dtype, name in NAMES.items() if "float" in name)
# The library's conversions to these saturate, where NumPy's and PyTorch's do not.
SATURATING = frozenset({DType.f8_e4m3, DType.f8_e5m2})


def working_type(dtype: DType) -> DType:
    """The type of the values in which arithmetic on this one is done."""
    if dtype is DType.u32:
        return DType.s64
    if SIZES[dtype] >= 4 or dtype is DType.boolean:
        return dtype
    return DType.f32 if dtype in FLOATS else DType.s32


def range_of(dtype: DType) -> range:
    """The values of an integer type."""
    count = 1 << 8 * SIZES[dtype]
    return range(count) if NAMES[dtype].startswith("u") else range(-count // 2, count // 2)


def name_of(dtype: Any) -> str:
    return str(numpy.dtype(dtype) if isinstance(dtype, type) else dtype).removeprefix("torch.")


def dtype_from(dtype: Any) -> DType:
    """The DType for itself, its name, or a dtype of NumPy or PyTorch."""
    if isinstance(dtype, DType):
        return dtype
    name = name_of(dtype)
    if name in NAMED:
        return NAMED[name]
    if name in DType.__members__:
        return DType[name]
    raise TypeError(f"eltjit has no type {name}; its types are {', '.join(NAMED)}")
