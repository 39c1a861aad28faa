"""@eltjit.jit. A call like one that was seen before stays in C++; this makes the routine for a new kind."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

import numpy

from eltjit import _core
from eltjit._graph.expressions import Variable
from eltjit._graph.fuser import schedule
from eltjit._graph.graph import Call, Graph
from eltjit._graph.kernels import Compiler, History, Launch
from eltjit._graph.routine import write_routine
from eltjit._numpy.trace import NumPyTrace
from eltjit._operators import Operation, performer
from eltjit._program import Value, choose
from eltjit._tracing.outcomes import Refusal, Untraceable
from eltjit._tracing.outputs import assign_for_real, deliver
from eltjit._tracing.trace import NeedsPyTorch, Trace

# Past so many kinds of arguments, a function forgets them all. Their kernels stay in the library's cache.
MAX_KEYS = 4096
# Past so many traces for one kind, as of an axis or a count that keeps changing, further ones are not worth
# it.
MAX_ROUTINES = 32


class Attempt(NamedTuple):
    """A trace, and its schedule or else why it has none."""

    graph: Graph
    steps: Sequence[Call | Launch] | None
    cause: BaseException | None = None


class Function(_core.Dispatcher):
    """A function of arrays or tensors whose work is fused into kernels. See `jit`."""

    def __init__(self, function: Callable[..., Any], accuracy: str = "accurate") -> None:
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._function, self._accuracy = function, choose(_core.Accuracy, accuracy).name
        self._history = History()
        self._numbers_seen: dict[str, Any] = {}

    def explain(self, *arguments: Any, **keywords: Any) -> str:
        """In words, what a call with these arguments runs: its kernels, and what is left to the caller's
        library.
        """
        attempt = self._attempt(arguments, keywords, History())
        if attempt.steps is None:
            return f"runs as it is written, because {attempt.cause}\n"
        parts = [
            step.kernel.explain()
            if isinstance(step, Launch)
            else f"left to the caller's library: {step.name}\n"
            for step in attempt.steps
            if isinstance(step, Launch) or step.name
        ]
        return "".join(parts) or "no kernel is needed\n"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name where it took its function's place, and else as a new one."""
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Function, (self._function, self._accuracy))

    @functools.cached_property
    def _takes_out(self) -> bool:
        """Whether the keyword `out` is the decorator's, and not the function's own."""
        try:
            return "out" not in inspect.signature(self._function).parameters
        except ValueError:
            return True

    def _attempt(
        self,
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        history: History,
        make_trace: Callable[..., Trace] = NumPyTrace,
    ) -> Attempt:
        alone = functools.partial(_operate_alone, self._accuracy)
        trace = make_trace(self._numbers_seen, alone)
        try:
            trace.run(self._function, arguments, keywords, self._takes_out and deliver)
            return Attempt(trace.graph, schedule(trace.graph, Compiler(self._accuracy, history)))
        except NeedsPyTorch:
            make_trace = importlib.import_module("eltjit._torch.trace").TorchTrace
        except Refusal as refusal:
            raise TypeError(str(refusal)) from None
        except (Untraceable, Exception) as cause:
            return Attempt(trace.graph, None, cause)
        return self._attempt(arguments, keywords, history, make_trace)

    def _miss(self, key: bytes, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Makes a call for which there is no routine yet."""
        if any(isinstance(one, Value) for one in (*arguments, *keywords.values())):
            return self._function(*arguments, **keywords)
        if len(self._routines.get(key, ())) >= MAX_ROUTINES:
            return self._as_written("its calls differ in too many ways", *arguments, **keywords)
        graph, steps, cause = self._attempt(arguments, keywords, self._history)
        if steps is not None:
            routine = self._keep(key, write_routine(graph, steps))
            if done := routine.run(*arguments, *keywords.values()):
                return done[0]
            cause = Untraceable("what it reads changes all the time")
        # If the trace met a mistake, this raises the error that the caller's library has for it.
        result = self._as_written(cause, *arguments, **keywords)
        if steps is None:
            if os.environ.get("ELTJIT_VERBOSE") == "1":
                print(f"eltjit: {self._function!r} runs as it is written, because {cause}", file=sys.stderr)
            self._keep(key, self._detour(graph, cause, keywords))
        return result

    def _keep(self, key: bytes, routine: _core.Routine) -> _core.Routine:
        if len(self._routines) >= MAX_KEYS:
            self._routines.clear()
        self._routines[key] = (routine, *self._routines.get(key, ()))
        return routine

    def _detour(self, traced: Graph, cause: object, keywords: dict[str, Any]) -> _core.Routine:
        """Spares later calls a trace that would end in the same way."""
        graph = Graph(traced.library)
        graph.inputs, graph.checks, graph.result = traced.inputs, traced.checks, Variable()
        count = len(graph.inputs) - len(keywords)
        named = dict(zip(keywords, graph.inputs[count:], strict=True))
        return write_routine(
            graph, [Call(self._as_written, [str(cause), *graph.inputs[:count]], named, graph.result)]
        )

    def _as_written(self, cause: object, /, *arguments: Any, **keywords: Any) -> Any:
        out = keywords.pop("out", None) if self._takes_out else None
        token = performer.set(
            lambda operation, operands: _operate_alone(self._accuracy, operation, *operands)
        )
        try:
            result = self._function(*arguments, **keywords)
        finally:
            performer.reset(token)
        return result if out is None else deliver(result, out, functools.partial(assign_for_real, arguments))


class _Alone(Function):
    """One of eltjit's operators, in a function that runs as it is written. It has no such way out itself."""

    def __init__(self, operation: Operation, accuracy: str) -> None:
        super().__init__(operation, accuracy)  # type: ignore[arg-type]
        self._operation = operation

    def _as_written(self, cause: object, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(cause, TypeError | ValueError | OverflowError):
            raise cause
        raise TypeError(f"eltjit.{self._operation.name} cannot run, because {cause}")


_alone = functools.lru_cache(maxsize=1024)(_Alone)


def _operate_alone(accuracy: str, operation: Operation, /, *operands: Any) -> Any:
    axis = operation.axis
    function = _alone(operation._replace(axis=tuple(axis) if isinstance(axis, list) else axis), accuracy)
    if not all(isinstance(one, int | float | numpy.generic) for one in operands):
        # The kernels need each element at a multiple of its size.
        return function(
            *(numpy.require(one, requirements="A") if type(one) is numpy.ndarray else one for one in operands)
        )
    result = function(*map(numpy.asarray, operands))[()]
    return result if any(isinstance(one, numpy.generic) for one in operands) else result.item()


@overload
def jit(function: Callable[..., Any], /, *, accuracy: str = ...) -> Function: ...


@overload
def jit(*, accuracy: str = ...) -> Callable[[Callable[..., Any]], Function]: ...


def jit(function: Callable[..., Any] | None = None, /, *, accuracy: str = "accurate") -> Any:
    """Fuses a function's work on NumPy arrays or PyTorch tensors into kernels.

    The function does what it did before, or refuses with the cause. It may also use eltjit's own operators,
    and its results can be written to `out=`. `accuracy` is "accurate", "fast" or "native".
    """
    return (
        functools.partial(Function, accuracy=accuracy) if function is None else Function(function, accuracy)
    )
