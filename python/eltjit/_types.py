"""Facts about element types."""

from typing import Any

import numpy

from eltjit._core import DType

# NumPy, its extension ml_dtypes and PyTorch agree on these names.
NAMES = {
    DType.boolean: "bool",
    DType.u8: "uint8",
    DType.s8: "int8",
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
SIZES = dict(zip(NAMES, (1, 1, 1, 4, 8, 1, 1, 2, 2, 4, 8), strict=True))
INTEGERS = frozenset({DType.u8, DType.s8, DType.s32, DType.s64})
FLOATS = frozenset(NAMES) - INTEGERS - {DType.boolean}


def kind(dtype: DType) -> int:
    """Booleans come before integers, and those before floats."""
    return 2 if dtype in FLOATS else 1 if dtype in INTEGERS else 0


def working_type(dtype: DType) -> DType:
    """The type of the values in which arithmetic on this one is done."""
    if SIZES[dtype] >= 4 or dtype is DType.boolean:
        return dtype
    return DType.f32 if dtype in FLOATS else DType.s32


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
