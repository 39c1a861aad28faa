"""The backend for `torch.compile(model, backend="eltjit")`.

AOTAutograd gives graphs of ATen operators. `_lowering` turns those in the table of `_operators` into lazy
expressions, `_fuser` gathers these into kernels, and `_runner` writes the function that calls the kernels
and PyTorch in turn.
"""

import collections
import functools
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from eltjit._layout import Sizes
from eltjit.torch._fuser import Launch, schedule
from eltjit.torch._lowering import Lowering, counted_operators, is_functional
from eltjit.torch._operators import decompositions
from eltjit.torch._runner import write_function

__all__ = ["backend", "stats"]

_counts = {"kernels": 0, "fused_ops": 0, "eager_ops": 0}


def stats() -> dict[str, int]:
    """The counts `kernels`, `fused_ops` and `eager_ops` of all graphs compiled. Views are not counted."""
    return dict(_counts)


def backend(module: Any, example_inputs: Sequence[Any], **options: Any) -> Any:
    """What `torch.compile` calls for `backend="eltjit"`. It has no modes or options, and ignores them."""
    compiler = _Compiler()
    return aot_autograd(
        fw_compiler=compiler.forward,
        bw_compiler=compiler.backward,
        partition_fn=compiler.partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, example_inputs)


class _Compiler:
    """Compiles one forward graph and its backward graph, which agree on the layouts of what is saved."""

    def __init__(self) -> None:
        self._visible_outputs: int | None = None
        self._saved_strides: dict[str, Sizes] = {}

    def partition(self, *arguments: Any, num_fwd_outputs: int, **options: Any) -> Any:
        self._visible_outputs = num_fwd_outputs
        return min_cut_rematerialization_partition(*arguments, num_fwd_outputs=num_fwd_outputs, **options)

    def forward(self, module: Any, example_inputs: Sequence[Any]) -> Any:
        return self._compile(module, functools.partial(Lowering, visible_outputs=self._visible_outputs))

    def backward(self, module: Any, example_inputs: Sequence[Any]) -> Any:
        return self._compile(module, functools.partial(Lowering, input_strides=self._saved_strides))

    def _compile(self, module: Any, lower: Callable[[Any], Lowering]) -> Any:
        operators = counted_operators(module.graph.nodes)
        if is_functional(module.graph):
            try:
                graph = lower(module)
                steps = schedule(graph.calls, graph.symbols.hint)
            except Exception as refusal:  # Such as a limit of the library's. The model must still run.
                warnings.warn(f"eltjit leaves a whole graph to PyTorch: {refusal!r}", stacklevel=1)
            else:
                self._saved_strides.update(graph.saved_strides())
                left = counted_operators(graph.eager_nodes)
                _report(sum(isinstance(step, Launch) for step in steps), len(operators) - len(left), left)
                return write_function(graph, steps)
        _report(0, 0, operators)
        return make_boxed_func(module)


def _report(kernels: int, fused: int, left: Sequence[str]) -> None:
    _counts["kernels"] += kernels
    _counts["fused_ops"] += fused
    _counts["eager_ops"] += len(left)
    if os.environ.get("ELTJIT_VERBOSE") == "1":
        names = ", ".join(f"{count} {name}" for name, count in collections.Counter(left).most_common())
        print(
            f"eltjit: {fused} operators in {kernels} kernels; left to eager: {names or 'none'}",
            file=sys.stderr,
        )
