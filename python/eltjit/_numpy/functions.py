"""NumPy's functions, by the names of their parameters.

An entry that cannot take a call raises Unsupported.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.expressions import Uninitialised, Unsupported
from eltjit._graph.layout import dense_strides
from eltjit._graph.views import Reshaping
from eltjit._numpy import compositions, indices, joining, reductions, samples
from eltjit._numpy.traced import (
    Traced,
    as_operand,
    broadcast_shape,
    is_traced,
    new,
    new_like,
    operand,
    sampled,
)
from eltjit._operators import fn
from eltjit._tracing.numbers import concrete
from eltjit._tracing.trace import Trace

VIEWS = """
    broadcast_to diagonal expand_dims flip fliplr flipud matrix_transpose moveaxis squeeze swapaxes transpose
"""
FACTS = "can_cast iscomplexobj isrealobj ndim result_type shape size"


def _view(function: Callable[..., Any], trace: Trace, x: Any, *arguments: Any, **keywords: Any) -> Any:
    arguments, keywords = concrete((arguments, keywords))
    if not is_traced(x) or (x.is_scalar and function not in (numpy.broadcast_to, numpy.expand_dims)):
        raise Unsupported
    found = samples.views_made_by(lambda array: function(array, *arguments, **keywords), x.shape)
    return x.viewed(*found) if isinstance(found[-1], bool) else type(found)(x.viewed(*one) for one in found)


def _fact(function: Callable[..., Any], trace: Trace, *arguments: Any, **keywords: Any) -> Any:
    ghosts = (
        samples.ghost(one.element_type, one.shape) if is_traced(one) else concrete(one) for one in arguments
    )
    return function(*ghosts, **concrete(keywords))


def reshape(trace: Trace, a: Traced, shape: Any, order: str = "C") -> Traced:
    if order != "C":
        raise Unsupported
    step = Reshaping(a.shape, samples.ghost(a.element_type, a.shape).reshape(concrete(shape)).shape)
    if a.is_scalar and not step.shape:
        return a
    view = a.viewed(step)
    return new(trace, building.viewed(a.read(), step)) if view is None else view


def ravel(trace: Trace, a: Traced, order: str = "C") -> Traced:
    is_row_major = a.array.layout().has_strides(dense_strides(a.shape))
    return reshape(trace, a if is_row_major else copy(trace, a, "C"), -1, order)


def copy(trace: Trace, a: Traced, order: Any = "K") -> Traced:
    return new_like(trace, building.converted(a.read()), numpy.copy(a.sample(), order))


def astype(
    trace: Trace,
    x: Traced,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Traced:
    sample = x.sample()
    result = sample.astype(dtype, order, casting, subok, copy)
    return (
        x
        if result is sample
        else new_like(trace, building.converted(x.read(), samples.type_from(result.dtype)), result)
    )


def where(trace: Trace, condition: Any, *choices: Any) -> Traced:
    if len(choices) != 2:
        raise Unsupported
    operands = [as_operand(trace, one) for one in (condition, *choices)]
    with numpy.errstate(all="ignore"):
        result = numpy.where(*sampled(operands))
    dtype = samples.type_from(result.dtype)
    work = [DType.boolean, dtype, dtype]
    terms = [operand(trace, one, wanted) for one, wanted in zip(operands, work, strict=True)]
    return new_like(
        trace, building.compute(fn.select, terms, dtype, broadcast_shape(operands), work=work), result
    )


def full(trace: Trace, shape: Any, fill_value: Any, example: Any) -> Traced:
    """A new array like the example. None leaves it as it is."""
    shape = numpy.broadcast_shapes(concrete(shape))
    made = new_like(trace, Uninitialised(samples.type_from(example.dtype), shape), example)
    if fill_value is not None:
        indices.assign(made, fill_value)
    return made


def _like(
    trace: Trace, a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Traced:
    small = (
        None if shape is None else tuple(min(extent, 2) for extent in numpy.broadcast_shapes(concrete(shape)))
    )
    example = numpy.empty_like(sampled(a), dtype, order, shape=small)
    return full(trace, a.shape if shape is None else shape, fill_value, example)


def _reduction(entry: Callable[..., Any], trace: Trace, *arguments: Any, **keywords: Any) -> Any:
    return entry(*arguments, **keywords)


TABLE: dict[Any, Callable[..., Any]] = {
    **{getattr(numpy, name): functools.partial(_view, getattr(numpy, name)) for name in VIEWS.split()},
    **{getattr(numpy, name): functools.partial(_fact, getattr(numpy, name)) for name in FACTS.split()},
    **{function: functools.partial(_reduction, entry) for function, entry in reductions.TABLE.items()},
    **compositions.TABLE,
    **joining.TABLE,
    sliding_window_view: functools.partial(_view, sliding_window_view),
    numpy.reshape: reshape,
    numpy.ravel: ravel,
    numpy.copy: copy,
    numpy.astype: astype,
    numpy.where: where,
    numpy.full_like: _like,
    numpy.empty_like: lambda trace, a, *more, **named: _like(trace, a, None, *more, **named),
    numpy.zeros_like: lambda trace, a, *more, **named: _like(trace, a, 0, *more, **named),
    numpy.ones_like: lambda trace, a, *more, **named: _like(trace, a, 1, *more, **named),
}
