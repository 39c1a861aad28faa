"""Mutable arrays over the expressions, which never change. A write gives all views a new expression."""

from __future__ import annotations

import dataclasses

from eltjit._graph.building import overwritten
from eltjit._graph.expressions import Buffer, Expr, Placement, Source, Uninitialised, Unsupported
from eltjit._graph.layout import MAX_RANK, dense_strides, is_distinct, memory_order
from eltjit._graph.sizes import Sizes
from eltjit._graph.views import Path, Step, extended, place, view_of


@dataclasses.dataclass(eq=False)
class Storage:
    """The memory that an array shares with its views."""

    value: Expr
    layout: Placement  # As the caller's library would have it.
    origin: Source | None = None  # If it is an input.

    def is_mutated_input(self) -> bool:
        return self.origin is not None and self.value is not self.origin


@dataclasses.dataclass(frozen=True)
class Array:
    storage: Storage
    path: Path = ()

    @staticmethod
    def of(value: Expr, strides: Sizes | None = None) -> Array:
        """A new array. Nothing else may have `value` as its own."""
        value.strides = value.strides if strides is None else strides
        assert value.strides is not None and value.base is value
        return Array(Storage(value, Buffer(value.dtype, value.shape, value.strides).whole()))

    @staticmethod
    def of_input(source: Source) -> Array:
        return Array(Storage(source, source.buffer.whole(), source))

    @property
    def shape(self) -> Sizes:
        return self.path[-1].shape if self.path else self.storage.layout.shape

    def layout(self) -> Placement:
        found = place(self.path, self.storage.layout)
        assert found is not None
        return found

    def read(self) -> Expr:
        if 0 in self.shape and self.path:
            return Uninitialised(self.storage.value.dtype, self.shape)
        return view_of(self.storage.value, self.path)

    def viewed(self, step: Step) -> Array | None:
        """Nothing for a reshape that needs a copy."""
        if len(step.shape) > MAX_RANK:
            raise Unsupported
        if 0 in step.shape:
            return Array.of(Uninitialised(self.storage.value.dtype, step.shape), dense_strides(step.shape))
        return Array(self.storage, extended(self.path, step)) if step.place(self.layout()) else None

    def write(self, value: Expr) -> None:
        storage = self.storage
        _, shape, strides, _ = storage.layout
        if 0 in self.shape:
            return
        if not is_distinct(shape, strides):
            raise Unsupported
        dense = dense_strides(shape, memory_order(strides))
        storage.value = overwritten(storage.value, self.path, value, dense)
        storage.value.strides = dense
