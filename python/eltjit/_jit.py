"""@eltjit.jit. A call with shapes that were seen before stays in C++; this plans for new ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

import numpy

from eltjit import _core
from eltjit._arrays import NUMPY, PYTORCH, Library, Shape, library_of
from eltjit._core import DType
from eltjit._functions import Operand
from eltjit._layout import MAX_RANK, Layout, Slots, dense_strides
from eltjit._program import Kernel, Program, choose, compile
from eltjit._trace import Parameter, Replay, Trace, number_type
from eltjit._types import NAMES, dtype_from, kind

# So many sets of shapes get kernels of their own. After that, what has varied becomes a run-time value.
CONSTANT_KERNELS = 4
# From so many points on, a call releases the GIL and follows PyTorch's number of threads.
LARGE_SPACE = 4096
MAX_KERNELS = 256

Tensors = list[tuple[int, DType]]


class Geometry(NamedTuple):
    """An array without its data."""

    dtype: DType
    shape: Shape
    strides: Shape


class _Varying(int):
    """An extent or a stride that the kernel takes at run time."""


class Specializer(_core.Dispatcher):
    """Keeps the kernels of a function. A subclass gives their Programs."""

    def __init__(self, accuracy: str) -> None:
        super().__init__()
        self._accuracy = accuracy
        self._kernels: dict[object, tuple[Kernel, Tensors]] = {}
        self._seen: dict[Trace, _History] = {}
        self._gradients: dict[object, Any] = {}

    def _results(self, arguments: Sequence[Any], outs: Sequence[Any]) -> tuple[Trace, list[Geometry]]:
        """The trace that suits the arguments, and the results to write."""
        raise NotImplementedError

    def _program(self, trace: Trace, layouts: Sequence[Layout | None]) -> tuple[Program, Tensors]:
        """The Program, and for each of its tensors the position among the layouts and the type."""
        raise NotImplementedError

    def _reads(self, arguments: Sequence[Any]) -> Sequence[int]:
        """The positions of the arguments that the results depend on."""
        raise NotImplementedError

    def _gives_tuple(self, trace: Trace) -> bool:
        return True

    def _plan(self, arguments: Sequence[Any], outs: Sequence[Any]) -> _core.Launch:
        trace, results = self._results(arguments, outs)
        made = [] if outs else [trace.library.result(*result) for result in results]
        geometries = [*map(geometry_of, arguments), *(None if 0 in one.shape else one for one in results)]
        if not any(geometries[len(arguments) :]):
            return _core.Launch(None, [], [], made, self._gives_tuple(trace), False)
        layouts, extents = self._seen.setdefault(trace, _History()).layouts(geometries)
        found = self._kernels.get((trace, layouts))
        if found is None:
            program, tensors = self._program(trace, layouts)
            if len(self._kernels) >= MAX_KERNELS:
                self._kernels.clear()
            found = compile(program, accuracy=self._accuracy, ties="split"), tensors
            self._kernels[trace, layouts] = found
        kernel, tensors = found
        used = [(layouts[position], geometries[position]) for position, _ in tensors]
        is_dynamic = any(one and one.is_dynamic() for one, _ in used)
        is_large = any(one and math.prod(one.shape) >= LARGE_SPACE for _, one in used)
        extents = extents if is_dynamic else []
        return _core.Launch(kernel._handle, tensors, extents, made, self._gives_tuple(trace), is_large)


class _History:
    """The shapes and strides that one trace has met."""

    def __init__(self) -> None:
        self._count = 0
        self._extents: dict[tuple[int, int], int | None] = {}  # None where it has varied.

    def layouts(self, geometries: Sequence[Geometry | None]) -> tuple[tuple[Layout | None, ...], list[int]]:
        """The layouts for a kernel, and its run-time values."""
        self._count += 1
        varying = set()
        for position, geometry in enumerate(geometries):
            for axis, extent in enumerate(geometry.shape[::-1] if geometry else ()):
                if extent != 1 and self._extents.setdefault((position, axis), extent) != extent:
                    self._extents[position, axis] = None
                    varying.add(axis)
        if self._count > CONSTANT_KERNELS:
            slots = Slots()
            try:
                return tuple(one and _loosen(slots, one, varying) for one in geometries), slots.values
            except ValueError:  # Too many values differ.
                pass
        return tuple(one and Slots().layout(*one) for one in geometries), []


def _loosen(slots: Slots, geometry: Geometry, varying: set[int]) -> Layout:
    dtype, shape, strides = geometry
    dims = [
        _Varying(extent) if extent != 1 and len(shape) - 1 - axis in varying else extent
        for axis, extent in enumerate(shape)
    ]
    return slots.layout(dtype, dims, [_Varying(stride) if abs(stride) > 1 else stride for stride in strides])


def geometry_of(argument: Any) -> Geometry | None:
    """None for a number."""
    library = library_of(argument)
    if library is None:
        return None
    return Geometry(_dtype_of(argument.dtype), tuple(argument.shape), library.strides(argument))


_dtype_of = functools.cache(dtype_from)


class Function(Specializer):
    """A function of arrays, tensors and numbers that runs as one kernel. See `jit`."""

    def __init__(self, function: Callable[..., Any], accuracy: str = "accurate") -> None:
        super().__init__(choose(_core.Accuracy, accuracy).name)
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces: dict[object, tuple[Trace, list[int]]] = {}
        self._variants: dict[object, Function] = {}

    def explain(self, *arguments: Any, out: Any = None, **keywords: Any) -> str:
        """In words, the kernel that a call with these arguments runs."""
        function, arguments = self._positional(arguments, keywords)
        arguments = tuple(numpy.asarray(one) if isinstance(one, numpy.generic) else one for one in arguments)
        kernel = function._plan(arguments, _outs(out)).kernel
        return "nothing to do: the results are empty" if kernel is None else kernel.explain()

    def __reduce__(self) -> str:
        """Pickled by name and copied as itself, as a plain function is."""
        return self._function.__qualname__

    def _positional(
        self, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> tuple[Function, tuple[Any, ...]]:
        """The same call with no keyword and no None."""
        given: dict[int | str, Any] = dict(enumerate(arguments))
        given.update(keywords.items())
        passed = tuple(key for key, value in given.items() if value is not None)
        if len(passed) == len(given) and not keywords:
            return self, tuple(arguments)
        form, original, count = (tuple(given), passed), self._function, len(arguments)

        def variant(*values: Any) -> Any:
            named = dict.fromkeys(form[0]) | dict(zip(passed, values, strict=True))
            by_position = [named.pop(position) for position in range(count)]
            return original(*by_position, **{str(key): value for key, value in named.items()})

        if form not in self._variants:
            self._variants[form] = Function(variant, self._accuracy)
        return self._variants[form], tuple(given[key] for key in passed)

    def _divert(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Takes the calls that C++ does not."""
        out = keywords.pop("out", None)
        if any(isinstance(one, Operand) for one in (*arguments, *keywords.values())) and out is None:
            return self._function(*arguments, **keywords)
        function, arguments = self._positional(arguments, keywords)
        if function is not self or isinstance(out, list):
            return function(*arguments, out=_outs(out) or None)
        for position, argument in enumerate(arguments):
            _check(f"argument {position}", argument, False)
        if out is None:
            from eltjit._autograd import Differentiable  # It imports PyTorch.

            return Differentiable.apply(self, *arguments)
        for one in _outs(out):
            _check("out", one, True)
        raise ValueError("out= must not be empty, and cannot be used where an argument requires a gradient")

    def _trace(self, arguments: Sequence[Any], outs: Sequence[Any]) -> tuple[Trace, list[int]]:
        """The trace, and the positions of the arguments that it reads."""
        library = PYTORCH if any(library_of(one) is PYTORCH for one in (*arguments, *outs)) else NUMPY
        parameters = tuple(_parameter(position, one, library) for position, one in enumerate(arguments))
        key = (library, library.default_float(), parameters)
        if key not in self._traces:
            trace = Trace(self._function, library, parameters)
            self._traces[key] = trace, trace.arguments_read()
        return self._traces[key]

    def _results(self, arguments: Sequence[Any], outs: Sequence[Any]) -> tuple[Trace, list[Geometry]]:
        trace, read = self._trace(arguments, outs)
        arrays = {position: one for position in read if (one := geometry_of(arguments[position]))}
        order = _memory_order(list(arrays.values()))
        results = []
        for node in trace.results:
            shape = node.shape_for({position: one.shape for position, one in arrays.items()})
            axes = [axis + len(shape) for axis in order if axis >= -len(shape)]
            results.append(Geometry(trace.settled_type(node), shape, dense_strides(shape, axes)))
        if outs and len(outs) != len(results):
            raise ValueError(f"out has {len(outs)} arrays, but the function has {len(results)} results")
        return trace, [_fit(*pair, trace.library) for pair in zip(outs, results, strict=False)] or results

    def _program(self, trace: Trace, layouts: Sequence[Layout | None]) -> tuple[Program, Tensors]:
        replay = Replay(trace, layouts)
        return replay.program, replay.tensors

    def _reads(self, arguments: Sequence[Any]) -> Sequence[int]:
        return self._trace(arguments, ())[1]

    def _gives_tuple(self, trace: Trace) -> bool:
        return trace.gives_tuple


def _outs(out: Any) -> tuple[Any, ...]:
    return () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)


def _check(name: str, value: Any, is_output: bool) -> None:
    library = library_of(value)
    if library is not None:
        library.check(name, value, is_output)
    elif is_output or not isinstance(value, int | float | numpy.generic):
        expected = "an array or a tensor" if is_output else "an array, a tensor or a number"
        raise TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def _parameter(position: int, argument: Any, library: Library) -> Parameter:
    _check(f"argument {position}", argument, False)
    if isinstance(argument, numpy.generic):
        argument = numpy.asarray(argument)
    geometry = geometry_of(argument)
    if geometry is None:
        return Parameter(number_type(argument), 0, 0)
    rank = len(geometry.shape)
    if rank > MAX_RANK:
        raise ValueError(f"argument {position} has rank {rank}, but the most is {MAX_RANK}")
    if library_of(argument) is library:
        return Parameter(geometry.dtype, rank, library.priority(rank))
    if rank > 0:
        raise TypeError(f"argument {position} is a NumPy array among PyTorch tensors")
    return Parameter(geometry.dtype, 0, 0)  # To PyTorch, a NumPy scalar is a number.


def _memory_order(arrays: Sequence[Geometry]) -> list[int]:
    """The space's axes, counted from the end, as the largest array has them in memory from the outermost."""
    try:
        rank = len(numpy.broadcast_shapes(*(array.shape for array in arrays)))
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(f"the shapes {shapes} do not broadcast") from None
    order = list(range(-rank, 0))
    if rank > 1:
        spans = [
            {
                a: abs(one.strides[a])
                for a in order[rank - len(one.shape) :]
                if one.shape[a] > 1 and one.strides[a]
            }
            for one in arrays
        ]
        strides = max(spans, key=len)
        sorted_axes = iter(sorted(strides, key=strides.__getitem__, reverse=True))
        order = [next(sorted_axes) if axis in strides else axis for axis in order]
    return order


def _fit(out: Any, result: Geometry, library: Library) -> Geometry:
    _check("out", out, True)
    geometry = geometry_of(out)
    if geometry is None or library_of(out) is not library:
        raise TypeError("out is a NumPy array among PyTorch tensors")
    if geometry.shape != result.shape:
        raise ValueError(f"out has the shape {geometry.shape}, but the result has {result.shape}")
    if kind(geometry.dtype) < kind(result.dtype):
        raise TypeError(
            f"out is of {NAMES[geometry.dtype]}, which cannot hold a result of {NAMES[result.dtype]}"
        )
    return geometry


@overload
def jit(function: Callable[..., Any], /, *, accuracy: str = ...) -> Function: ...
@overload
def jit(*, accuracy: str = ...) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, /, *, accuracy: str = "accurate") -> Any:
    """Makes a function of eltjit's operators run as one kernel.

    It takes NumPy arrays or PyTorch CPU tensors, in any strides, and Python numbers. It gives the same kind
    of array, or a tuple of them, or writes to `out=`. It is traced once for each set of ranks and types, and
    PyTorch's autograd can differentiate it. `accuracy` is "accurate", "fast" or "native".
    """
    return (
        functools.partial(Function, accuracy=accuracy) if function is None else Function(function, accuracy)
    )
