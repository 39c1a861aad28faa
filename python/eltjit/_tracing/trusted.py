"""What a traced function may use as it is: values that cannot change, and functions that read no state."""

import builtins
import enum
import functools
import re
import types
from typing import Any

import numpy

from eltjit._core import DType
from eltjit._operators import Operation

IMMUTABLE = (
    *(bool, complex, str, bytes, range, slice, frozenset, types.NoneType, types.EllipsisType),
    *(types.UnionType, enum.Enum, DType, Operation, numpy.dtype, numpy.generic, numpy.finfo, numpy.iinfo),
)
PURE_BUILTINS = """
    abs all any bool complex dict divmod enumerate filter float frozenset getattr hasattr int iter len list
    map max min next object pow range reversed round set slice sorted str sum tuple zip
"""
_BUILTINS = {id(getattr(builtins, name)) for name in PURE_BUILTINS.split()} | {
    id(functools.partial),
    id(functools.reduce),
}
# Their attributes are taken not to change.
LIBRARIES = (
    "numpy",
    "scipy",
    "torch",
    "math",
    "operator",
    "_operator",
    "itertools",
    "functools",
    "eltjit",
    "numbers",
)
# NumPy's functions that use files, settings, random numbers or memory behind an array's back.
_IMPURE = re.compile(
    r"numpy\.(random|testing|ctypeslib)\b.*|.*\.(load|loadtxt|genfromtxt|fromfile|fromregex|memmap|open_memmap"
    r"|save\w*|[gs]et(err\w*|bufsize|_printoptions)|printoptions|datetime64|busday\w*|info|show_\w*)"
)


def is_library(module: types.ModuleType) -> bool:
    return module.__name__.partition(".")[0] in LIBRARIES


def is_named_tuple(kind: Any) -> bool:
    """With no methods of its own."""
    if not isinstance(kind, type) or kind.__bases__ != (tuple,) or not hasattr(kind, "_fields"):
        return False
    own = (
        one
        for name, one in vars(kind).items()
        if isinstance(one, types.FunctionType | property | classmethod)
    )
    return all(
        getattr(one, "__module__", "") == "collections" or getattr(one, "__name__", "") in _GENERATED
        for one in own
    )


_GENERATED = ("_make", "_replace", "__replace__", "_asdict", "__repr__", "__getnewargs__")


def is_trusted(value: Any) -> bool:
    if isinstance(value, IMMUTABLE) or id(value) in _BUILTINS or is_named_tuple(value):
        return True
    if isinstance(value, numpy.ufunc):
        return not value.__name__.endswith("(vectorized)")
    if isinstance(value, type) and issubclass(value, BaseException | enum.Enum):
        return True
    if any(value is one for one in (numpy.s_, numpy.index_exp)):
        return True
    if not callable(value) or isinstance(
        getattr(value, "__self__", None), numpy.random.Generator | numpy.random.RandomState
    ):
        return False
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if (
        not isinstance(module, str)
        or not isinstance(name, str)
        or hasattr(value, "__wrapped__")
        and not module.startswith("numpy")
    ):
        return False
    if module.partition(".")[0] == "numpy":
        return not _IMPURE.fullmatch(f"{module}.{name}") and not isinstance(value, numpy.vectorize)
    return (
        module in ("math", "_operator", "operator", "itertools", "eltjit", "numbers")
        or module == "eltjit._operators"
    )
