"""What eltjit has no kernel for runs in NumPy, between the kernels."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy

from eltjit import _core
from eltjit._graph.arrays import Array
from eltjit._graph.expressions import Buffer, Variable
from eltjit._graph.graph import Call, Demand, Verbatim, leaves
from eltjit._graph.layout import dense_strides, memory_order
from eltjit._numpy import samples
from eltjit._numpy.traced import Traced, is_traced
from eltjit._tracing.numbers import concrete
from eltjit._tracing.outcomes import give_up
from eltjit._tracing.trace import Trace

# No value can change the shapes of their results, so one trial is enough.
SHAPED_BY_SHAPES = frozenset(
    {"matmul", "dot", "einsum", "tensordot", "sort", "argsort", "outer", "inner", "median"}
)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_mapped(function, item) for item in value)
    return (
        {key: _mapped(function, item) for key, item in value.items()}
        if type(value) is dict
        else function(value)
    )


def trial(function: Callable[..., Any], arguments: Any, keywords: Any, is_varied: bool = False) -> Any:
    """The call on arrays of the true shapes. They hold zeros, or else numbers that mostly differ."""
    made = []

    def dummy(value: Any) -> Any:
        if not is_traced(value):
            return value

        def fill(shape: list[int]) -> Any:
            if not is_varied:
                return numpy.zeros(shape, value.dtype)
            fractions = numpy.arange(1, 1 + numpy.prod(shape, dtype=int)) ** 1.5 * 0.618 % 1
            return (
                (fractions if value.dtype.kind == "f" else fractions > 0.3).astype(value.dtype).reshape(shape)
            )

        made.append(samples.filled(value.shape, samples.integers(value.array.layout().strides), fill))
        return made[-1][()] if value.is_scalar else made[-1]

    with numpy.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        result = function(*_mapped(dummy, arguments), **_mapped(dummy, keywords))
    if any(
        isinstance(one, numpy.ndarray) and numpy.may_share_memory(one, given)
        for one in _parts(result)
        for given in made
    ):
        give_up("a view is made that eltjit cannot follow")
    return result


def _parts(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else [result]


def _repair(value: Any, shape: Any, strides: Any, dtype: Any) -> Any:
    """A result as the kernels were made for it."""
    if numpy.shape(value) != shape or value.dtype != dtype:
        raise TypeError(
            "the shape or the type of a result depends on the values of an array: "
            f"it was {dtype} {shape} when the function was traced, "
            f"and is now {value.dtype} {numpy.shape(value)}; make that call outside the function"
        )
    copy = _core.new_array(shape, strides, dtype)
    copy[...] = value
    return copy


def call_numpy(
    trace: Trace,
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    arguments, keywords = concrete(list(arguments)), concrete(dict(keywords))
    given = [*leaves([arguments, keywords])]
    operands = [one for one in given if is_traced(one)]
    if any(callable(one) and not isinstance(one, type) for one in given):
        give_up(f"{name} is given a function")
    is_sure = name in SHAPED_BY_SHAPES or isinstance(function, numpy.ufunc)
    result = trial(function, arguments, keywords, not is_sure)
    is_known = all(isinstance(one, numpy.ndarray | numpy.generic) for one in _parts(result))
    if is_known and not is_sure:
        try:
            other = trial(function, arguments, keywords, False)
            is_known = [*map(numpy.shape, _parts(other))] == [*map(numpy.shape, _parts(result))]
        except (ArithmeticError, ValueError):  # As for a singular matrix. `_repair` still checks each call.
            pass
    if not is_known:
        advice = "use np.where to keep the shape, or make that call outside the function"
        trace.needs_values([one.read() for one in operands], f"the result of {name}", advice)

    graph = trace.graph

    def argument(value: Any) -> Any:
        if not is_traced(value):
            return Verbatim(value.copy() if isinstance(value, numpy.ndarray) else value)
        expr = value.read()
        if not value.is_scalar:
            return Demand(expr, expr.strides)
        graph.calls.append(Call(operator.getitem, [Demand(expr, None), ()]))
        return graph.calls[-1].result

    call = Call(function, _mapped(argument, arguments), _mapped(argument, keywords), name=name)
    graph.calls.append(call)

    def adopt(made: Variable, example: Any) -> Traced:
        if type(example) is not numpy.ndarray and not isinstance(example, numpy.generic):
            give_up(f"{name} gives a {type(example).__name__}")
        strides = dense_strides(example.shape, memory_order(example.strides))
        buffer = Buffer(samples.type_from(example.dtype), example.shape, strides)
        source = graph.add_source(
            Call(_core.conform, [made, example.shape, strides, example.dtype, _repair], result=buffer)
        )
        return Traced.complete(trace, Array.of(source), isinstance(example, numpy.generic))

    if not isinstance(result, tuple | list):
        return adopt(call.result, result)
    items = [Call(operator.getitem, [call.result, position]) for position in range(len(result))]
    graph.calls += items
    return getattr(type(result), "_make", type(result))(
        adopt(item.result, one) for item, one in zip(items, result, strict=True)
    )
