"""From the visits of a walk to a Program, and its kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from eltjit import _core
from eltjit._core import Desc, DType, Kernel
from eltjit._graph.arithmetic import Constant, loaded, to_store
from eltjit._graph.expressions import Buffer, Chance, Compute, Lookup, Position, Uninitialised
from eltjit._graph.indexing import Affine, axes_of
from eltjit._graph.layout import MAX_SLOTS, Slots, Varying
from eltjit._graph.sizes import Size, hint, product
from eltjit._graph.walk import Access, Visit, Walk, descend
from eltjit._program import Program, Value, compile
from eltjit._types import SIZES

# So many spaces get kernels of their own. After that, the extents that have varied come at run time.
CONSTANT_KERNELS = 4


@dataclasses.dataclass(eq=False)
class Launch:
    """A call of a kernel."""

    program: Program
    kernel: Kernel
    accuracy: str
    space: Sequence[Size]
    loads: list[Access | None]  # None is never read, and only gives the space its extents.
    stores: list[Access]
    extents: list[Size]
    fused: list[str]  # The names of its operators.

    def offsets(self, accesses: Sequence[Access | None]) -> list[Size]:
        """In bytes."""
        return [one.address.offset * SIZES[one.buffer.dtype] if one else 0 for one in accesses]

    def native(self, has_tensors: bool) -> _core.Launch:
        """The step that runs this kernel."""
        accesses = [*self.loads, *self.stores]
        operands = [
            (one is not None and one.buffer.number is not None, offset if isinstance(offset, int) else None)
            for one, offset in zip(accesses, self.offsets(accesses), strict=True)
        ]
        return _core.Launch(self.kernel, operands, self.is_large(), has_tensors)

    def is_large(self) -> bool:
        points = product(self.space)
        return not isinstance(points, int) or points >= _core.LARGE_RUN


class History:
    """The spaces that the kernels of one function have had, over all its traces."""

    def __init__(self) -> None:
        self._spaces: dict[object, set[tuple[Size, ...]]] = {}

    def varying_axes(self, kernel: object, space: Sequence[Size]) -> set[int]:
        seen = self._spaces.setdefault((kernel, len(space)), set())
        varying = {axis for other in seen for axis, extent in enumerate(space) if other[axis] != extent}
        if len(seen) < CONSTANT_KERNELS or tuple(space) in seen:
            seen.add(tuple(space))
            return set()
        return varying


class Compiler:
    def __init__(self, accuracy: str, history: History | None = None) -> None:
        self._accuracy, self._history = accuracy, history
        self._count = 0

    def launch(self, walk: Walk, stores: Sequence[tuple[Visit, Access]], adds: bool = False) -> Launch:
        """A store to a table is a scatter of its visit's operands, which may add."""
        self._count += 1
        live = set(descend([visit for visit, _ in stores]))
        visits = [visit for visit in walk.visits.values() if visit in live]
        loads: list[Access | None] = [*dict.fromkeys(filter(None, (one.load or one.table for one in visits)))]
        written = [access for _, access in stores]
        tensors = [*filter(None, loads), *written]
        if len(axes_of([one.address for one in tensors if not one.table])) < len(walk.space):
            everywhere = Affine(0, tuple((axis, 0) for axis in range(len(walk.space))))
            tensors.insert(len(loads), Access(Buffer(DType.u8, (), ()), everywhere))
            loads.append(None)
        descs, extents = self._describe(walk.space, tensors)

        program = Program()
        inputs: dict[Access | None, Any] = {
            access: program.table(desc) if access and access.table else program.input(desc)
            for access, desc in zip(loads, descs, strict=False)
        }
        values: dict[Visit, Value] = {}
        for visit in visits:
            expr, operands = visit.expr, [values[one] for one in visit.operands]
            if visit.load:
                values[visit] = loaded(inputs[visit.load], expr.dtype)
            elif isinstance(expr, Lookup):
                values[visit] = loaded(inputs[visit.table].at(operands, expr.outside), expr.dtype)
            else:
                values[visit] = _evaluate(program, visit, operands)
        for (visit, access), desc in zip(stores, descs[len(loads) :], strict=True):
            if access.table:
                scatter = program.scatter_add if adds else program.scatter
                scatter(desc, [values[one] for one in visit.operands[1:]], values[visit])
            else:
                program.output(desc, to_store(values[visit], visit.expr.dtype))
        kernel = compile(program, accuracy=self._accuracy)
        fused = [
            *filter(
                None,
                dict.fromkeys(one.expr.name for one in visits if not one.load and one.expr.base is one.expr),
            )
        ]
        return Launch(program, kernel, self._accuracy, walk.space, loads, written, extents, fused)

    def _describe(self, space: Sequence[Size], tensors: Sequence[Access]) -> tuple[list[Desc], list[Size]]:
        """The Descs, and the values of their run-time extents and strides."""
        identity = (self._count, *(one.buffer.dtype for one in tensors))
        varying = self._history.varying_axes(identity, space) if self._history else set()
        if len({step for one in tensors for _, step in one.address.steps}) + len(space) > MAX_SLOTS:
            varying = set()

        def loosened(size: Size, varies: bool) -> Size:
            return Varying(size) if varies and isinstance(size, int) else size

        slots, descs = Slots(), []
        for buffer, address, table in tensors:
            dtype, steps = buffer.dtype, dict(address.steps)
            if table:
                descs.append(slots.desc(dtype, table.shape, table.strides))
                continue
            shape = [
                loosened(extent, axis in varying) if axis in steps else 1 for axis, extent in enumerate(space)
            ]
            strides = [steps.get(axis, 1) for axis in range(len(space))]
            descs.append(
                slots.desc(
                    dtype, shape, [loosened(one, bool(varying) and one not in (-1, 0, 1)) for one in strides]
                )
            )
        return descs, slots.values


def _evaluate(program: Program, visit: Visit, operands: Sequence[Value]) -> Value:
    expr = visit.expr
    if isinstance(expr, Compute):
        return expr.function(*operands, *([] if expr.axes is None else [visit.axes]))
    if isinstance(expr, Chance):
        return program.uniform(operands[0]) < expr.probability
    if isinstance(expr, Position):
        offset, steps = visit.index[0]
        terms = (program.index(axis) * hint(step) for axis, step in steps)
        return sum(terms, Constant(hint(offset), DType.s64))
    return Constant(0, expr.dtype) if isinstance(expr, Uninitialised) else operands[0]
