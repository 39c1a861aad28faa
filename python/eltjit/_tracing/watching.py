"""The checks with which a routine begins: they fetch again what the trace read, and compare."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from eltjit._graph.expressions import Variable
from eltjit._graph.graph import Call, Expectation, Graph, Verbatim

# How a routine finds an object: in a variable, or as the very same object in every call.
Origin: TypeAlias = Variable | Verbatim


class Watcher:
    def __init__(self, graph: Graph) -> None:
        self._checks = graph.checks
        self._known: dict[object, Variable] = {}

    def fetch(self, function: Callable[..., Any], *operands: Any) -> Variable:
        """function(*operands) in each call. It must change nothing."""
        arguments = [one if isinstance(one, Variable | Verbatim) else Verbatim(one) for one in operands]
        key = (id(function), *(id(one.value) if isinstance(one, Verbatim) else one for one in arguments))
        if key not in self._known:
            call = Call(function, arguments)
            self._checks.append(call)
            self._known[key] = call.result
        return self._known[key]

    def expect(self, origin: Origin, value: Any) -> None:
        if isinstance(origin, Variable) and (origin, id(value)) not in self._known:
            self._checks.append(Expectation(origin, value))
            self._known[origin, id(value)] = origin

    def expect_of(self, function: Callable[[Any], Any], origin: Origin, value: Any) -> None:
        """That the function gives what it gives for `value`. That cannot change for one object."""
        if isinstance(origin, Variable):
            self.expect(self.fetch(function, origin), function(value))

    def ask(self, function: Callable[..., Any], *operands: Any) -> Any:
        """The present answer to a question about constants, which must stay the answer."""
        answer = function(*operands)
        self.expect(self.fetch(function, *operands), answer)
        return answer
