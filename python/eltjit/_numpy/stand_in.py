"""The object that a decorated function gets in place of an array."""

from __future__ import annotations

import contextlib
import functools
import math
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy
from numpy._core.umath import _extobj_contextvar as error_state
from numpy.lib.mixins import NDArrayOperatorsMixin

from eltjit._graph.expressions import Unsupported
from eltjit._numpy import functions, indices, ufuncs
from eltjit._numpy.calls import call_numpy
from eltjit._numpy.traced import Traced, as_operand, is_traced, is_weak, sampled
from eltjit._tracing.numbers import Number, calculate, concrete, value_of
from eltjit._tracing.outcomes import give_up

# These are the functions of the same names.
METHODS = """
    all any argmax argmin cumsum diagonal max mean min prod ravel round squeeze std sum swapaxes take var
"""
_current_error_state = error_state.get


@functools.lru_cache(maxsize=64)
def _reports_errors(state: object) -> bool:
    """Whether, under the present np.errstate, a floating-point error does more than warn."""
    return not set(numpy.geterr().values()) <= {"ignore", "warn"}


class _Spy(numpy.ndarray[Any, Any]):
    """Tells which ufunc one of NumPy's operators calls."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return ufunc


def _in_place(name: str) -> Callable[[StandIn, Any], Any]:
    method = getattr(NDArrayOperatorsMixin, name)
    return lambda self, other: NotImplemented if self.is_scalar else method(self, other)


class StandIn(Traced, NDArrayOperatorsMixin):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self.is_scalar else numpy.ndarray

    def _check_error_state(self) -> None:
        watcher = self.trace.watcher
        if _reports_errors(_current_error_state()):
            watcher.expect(watcher.fetch(_reports_errors, watcher.fetch(_current_error_state)), True)
            give_up("np.errstate asks for floating-point errors, which kernels do not report")
        watcher.expect(watcher.fetch(_reports_errors, watcher.fetch(_current_error_state)), False)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        self._check_error_state()
        trace = self.trace
        operands = [as_operand(trace, one) for one in inputs]
        outs = options.get("out", (None,))
        if not all(one is None or is_traced(one) for one in outs):
            give_up("an array that the function has made without its arguments is written to")
        if method == "__call__" and len(outs) == 1:
            rest = {name: value for name, value in options.items() if name not in ("out", "where")}
            try:
                return ufuncs.apply(
                    trace, ufunc, operands, outs[0], as_operand(trace, options.get("where", True)), rest
                )
            except Unsupported:
                pass
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        if outs == (None,) or "where" in options or len(outs) > 1:
            return call_numpy(trace, ufunc.__name__, function, operands, options)
        return self._into(
            options.pop("out")[0], call_numpy(trace, ufunc.__name__, function, operands, options)
        )

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        self._check_error_state()
        keywords = dict(keywords)
        out = keywords.pop("out", None)
        try:
            if function not in functions.TABLE:
                raise Unsupported
            result = functions.TABLE[function](self.trace, *arguments, **keywords)
        except (Unsupported, TypeError):  # The entry lacks this form of the call.
            result = call_numpy(self.trace, function.__name__, function, arguments, keywords)
        return result if out is None else self._into(out, result)

    @staticmethod
    def _into(out: Any, result: Any) -> Any:
        if not is_traced(out) or (out.dtype, out.shape) != (result.dtype, result.shape):
            give_up("out= is of another type or shape than the result")
        out.write(result.read())
        return out

    def _power(self, exponent: Any, **options: Any) -> Any:
        """NumPy's operator takes a shortcut for some exponents, with types and special values of its own."""
        if self.is_scalar and numpy.isscalar(sampled(exponent)):
            self._check_error_state()
            with contextlib.suppress(Unsupported):
                return ufuncs.apply(self.trace, numpy.power, [self, exponent], None, True, {"scalars": True})
        if self.is_scalar or not is_weak(exponent):
            return numpy.power(self, exponent, **options)
        if type(exponent) is Number and calculate(ufuncs.SPECIAL_POWERS.__contains__, exponent):
            exponent = concrete(exponent)
        ufunc = self.sample().view(_Spy) ** value_of(exponent)
        return ufunc(*(self, exponent)[: ufunc.nin], **options)

    def __pow__(self, exponent: Any) -> Any:
        return self._power(exponent)

    def __ipow__(self, exponent: Any) -> Any:
        return NotImplemented if self.is_scalar else self._power(exponent, out=self)

    __iadd__, __isub__, __imul__ = map(_in_place, ("__iadd__", "__isub__", "__imul__"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("__itruediv__", "__ifloordiv__", "__imod__"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("__iand__", "__ior__", "__ixor__"))
    __ilshift__, __irshift__ = map(_in_place, ("__ilshift__", "__irshift__"))

    def __getitem__(self, key: Any) -> Any:
        return indices.get(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indices.put(self, key, value)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def flags(self) -> Any:
        return types.SimpleNamespace(writeable=self.is_writable)

    @property
    def T(self) -> Any:
        return self if self.is_scalar else numpy.transpose(self)

    def transpose(self, *axes: Any) -> Any:
        return numpy.transpose(
            self, axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
        )

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return functions.reshape(self.trace, self, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self) -> Any:
        return functions.reshape(self.trace, functions.copy(self.trace, self, "C"), -1)

    def copy(self, order: str = "C") -> Any:
        return self if self.is_scalar else functions.copy(self.trace, self, order)

    def astype(self, *arguments: Any, **keywords: Any) -> Any:
        self._check_error_state()
        return functions.astype(self.trace, self, *arguments, **keywords)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
        return numpy.clip(self, min, max, out=out, **options)

    def fill(self, value: Any) -> None:
        if numpy.ndim(value):
            raise Unsupported
        self[...] = value

    def __getattr__(self, name: str) -> Any:
        if name in METHODS.split():
            return functools.partial(getattr(numpy, name), self)
        found = (
            getattr(self.sample(), name) if not name.startswith("__") else object.__getattribute__(self, name)
        )
        if name == "itemsize":
            return found
        if not callable(found):
            give_up(f"an array's {name} is read")

        def method(array: Any, *arguments: Any, **keywords: Any) -> Any:
            return getattr(array, name)(*arguments, **keywords)

        return lambda *arguments, **keywords: call_numpy(
            self.trace, name, method, [self, *arguments], keywords
        )

    def _needs_value(self, use: str, advice: str) -> NoReturn:
        self.trace.needs_values([self.read()], use, advice)

    def __bool__(self) -> NoReturn:
        self._needs_value(
            "`if`, `while`, `and`, `or`, `not`, min() or max()",
            "use np.where or eltjit.select, &, |, ~, np.minimum or np.maximum",
        )

    def __index__(self) -> NoReturn:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only an integer can serve as an index")
        self._needs_value("a Python number", "keep it an array, or pass it as an argument")

    def __float__(self) -> NoReturn:
        if self.ndim:
            raise TypeError("only an array of rank 0 can serve as a number")
        self._needs_value("a Python number", "keep it an array, and convert it outside the function")

    __int__ = __complex__ = __float__

    def _give_up(self, *_: Any, **__: Any) -> NoReturn:
        give_up("an array is given to code that does not follow NumPy's protocols")

    __array__ = __str__ = __repr__ = __format__ = __hash__ = __contains__ = __round__ = _give_up


Traced.complete = StandIn
