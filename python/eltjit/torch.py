"""The backend for `torch.compile(model, backend="eltjit")`."""

import collections
import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from eltjit import _core
from eltjit._graph.fuser import schedule
from eltjit._graph.kernels import Compiler, Launch
from eltjit._graph.routine import write_routine
from eltjit._graph.sizes import Sizes
from eltjit._program import choose
from eltjit._torch import resizing
from eltjit._torch.guards import guarded, misplaces_views, writes_over_an_operand, writes_through_a_broadcast
from eltjit._torch.lowering import Lowering, counted_operators, is_functional, sees_storage
from eltjit._torch.table import decompositions

__all__ = ["backend", "stats"]

DEFAULTS = {"accuracy": "accurate", "freezing": False}
_counts = {"kernels": 0, "fused_ops": 0, "eager_ops": 0}


def stats() -> dict[str, int]:
    """The counts `kernels`, `fused_ops` and `eager_ops` of all graphs compiled. Views are not counted."""
    return dict(_counts)


def backend(
    module: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None, **_: Any
) -> Any:
    """What `torch.compile` calls for `backend="eltjit"`. docs/python.md has its options; it has no modes."""
    if unknown := sorted((options or {}).keys() - DEFAULTS.keys()):
        warnings.warn(f"eltjit ignores the options {unknown}; it has {sorted(DEFAULTS)}", stacklevel=1)
    compiler = _Compiler(DEFAULTS | dict(options or {}))
    eager = torch.compiler.disable(module.forward)
    if writes_through_a_broadcast(module.graph) or writes_over_an_operand(module.graph):
        return eager
    resizing.keep_whole(module)
    compiled = aot_autograd(
        fw_compiler=compiler.forward,
        bw_compiler=compiler.backward,
        partition_fn=compiler.partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    if compiler.misplaces_views:
        return eager
    return guarded(compiled, eager, example_inputs, compiler.written(example_inputs), compiler.sees_storage)


class _Compiler:
    """Compiles one forward graph and its backward graph, which agree on the layouts of what is saved."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.sees_storage = self.misplaces_views = False
        self._accuracy = choose(_core.Accuracy, options["accuracy"]).name
        self._freezes = bool(options["freezing"])
        self._mutates: list[bool] = []  # For each input.
        self._visible_outputs: int | None = None
        self._saved_strides: dict[str, Sizes] = {}

    def written(self, inputs: Sequence[Any]) -> list[int]:
        """The positions of the inputs that may be mutated.

        AOTAutograd renumbers them if some share memory.
        """
        mutates = self._mutates if len(self._mutates) == len(inputs) else [any(self._mutates)] * len(inputs)
        return [at for at, one in enumerate(inputs) if mutates[at] and isinstance(one, torch.Tensor)]

    def partition(self, module: Any, *arguments: Any, num_fwd_outputs: int, **options: Any) -> Any:
        self._visible_outputs = num_fwd_outputs
        self.sees_storage |= sees_storage(module.graph)
        # Merging equal work would make two equal results share their memory.
        with torch._functorch.config.patch(cse=False):
            return min_cut_rematerialization_partition(
                module, *arguments, num_fwd_outputs=num_fwd_outputs, **options
            )

    def forward(self, module: Any, example_inputs: Sequence[Any]) -> Any:
        facts = torch._guards.TracingContext.get().fw_metadata
        self._mutates = [one.mutates_data for one in facts.input_info]
        self.misplaces_views = misplaces_views(facts, example_inputs)
        self.sees_storage |= sees_storage(module.graph)
        freezes = self._freezes and self._visible_outputs is None and not any(self._mutates)
        return self._compile(
            module, functools.partial(Lowering, visible_outputs=self._visible_outputs, freezes=freezes)
        )

    def backward(self, module: Any, example_inputs: Sequence[Any]) -> Any:
        return self._compile(module, functools.partial(Lowering, input_strides=self._saved_strides))

    def _compile(self, module: Any, lower: Callable[[Any], Lowering]) -> Any:
        operators = counted_operators(module.graph.nodes)
        if is_functional(module.graph):
            try:
                lowering = lower(module)
                steps = schedule(lowering.graph, Compiler(self._accuracy))
                routine = write_routine(lowering.graph, steps)
            except Exception as refusal:  # Such as a limit of the library's. The model must still run.
                warnings.warn(f"eltjit leaves a whole graph to PyTorch: {refusal!r}", stacklevel=1)
            else:
                self._saved_strides.update(lowering.saved_strides())
                left = counted_operators(lowering.eager_nodes)
                _report(sum(isinstance(step, Launch) for step in steps), len(operators) - len(left), left)
                return _with_profiling(
                    routine, functools.cache(lambda: write_routine(lowering.graph, steps, _named))
                )
        _report(0, 0, operators)
        return make_boxed_func(module)


def _named(launch: Launch, run: Callable[..., None]) -> Callable[..., None]:
    name = f"eltjit::{'+'.join(launch.fused) or 'copy'}"

    def recorded(*arguments: Any) -> None:
        with torch.profiler.record_function(name):
            run(*arguments)

    return recorded


def _with_profiling(routine: _core.Routine, named: Callable[[], _core.Routine]) -> Callable[[list[Any]], Any]:
    def run(inputs: list[Any]) -> Any:
        return (named() if torch.autograd.profiler._is_profiler_enabled else routine)(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]  # It empties the list of its inputs.
    return run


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
