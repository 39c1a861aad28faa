"""The table of ATen operators. An entry takes a Site and the operator's arguments, and gives expressions.

An entry that cannot take its arguments raises Unsupported, or an error such as TypeError, and that use of the
operator stays PyTorch's. So does one for which eager PyTorch has an error: it will then raise it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

from eltjit._graph import building
from eltjit._graph.expressions import Expr, Source, Unsupported
from eltjit._graph.layout import is_dense
from eltjit._graph.views import Step, View
from eltjit._torch import elementwise, indexing, products, reductions, views, windows
from eltjit._torch.site import Site

TABLE = elementwise.TABLE | reductions.TABLE | views.TABLE | indexing.TABLE | products.TABLE | windows.TABLE
# PyTorch writes these in terms of the table's operators.
DECOMPOSED = """
    _log_softmax_backward_data _prelu_kernel _softmax_backward_data addr binary_cross_entropy
    binary_cross_entropy_with_logits block_diag celu channel_shuffle count_nonzero deg2rad diag_embed dist
    elu_backward eye fmax fmin frac gelu_backward glu hardshrink hardswish_backward hardtanh_backward
    heaviside huber_loss isneginf isposinf leaky_relu_backward linalg_cross log_sigmoid_forward logaddexp
    logaddexp2 logit mish_backward mse_loss mse_loss_backward nan_to_num nansum narrow_copy
    native_batch_norm_backward native_group_norm_backward native_layer_norm_backward pixel_shuffle
    pixel_unshuffle rad2deg renorm roll rot90 sinc smooth_l1_loss softplus_backward softshrink special_entr
    special_xlog1py threshold trace vdot xlogy
"""
# A trial on small tensors cannot show anything of these, or would draw random numbers.
UNTRIED = {"arange", "native_dropout", "native_group_norm", "embedding_dense_backward", *windows.TABLE}
UNTRIED |= {name for name in TABLE if name.endswith(("_scatter", "_for_cpu")) or name[:-5] in views.VIEWS}
# The results of these have memory of their own. Any other operator may give an argument back without saying
# so.
FRESH = {*windows.TABLE, *products.TABLE, "embedding", "embedding_dense_backward"}
FRESH |= {f"{name}_backward" for name in FRESH}


@functools.cache
def decompositions() -> dict[Any, Any]:
    return dict(get_decompositions([getattr(torch.ops.aten, name) for name in DECOMPOSED.split()]))


def name_of(operator: Any) -> str:
    """Such as "add", for an operator of ATen's, of PyTorch's primitives or of this package."""
    is_known = getattr(operator, "namespace", None) in ("aten", "prims", "eltjit")
    return str(operator.overloadpacket.__name__) if is_known else ""


def steps_of(site: Site, arguments: Sequence[Any], keywords: dict[str, Any]) -> Step | list[Step]:
    """For an operator in `views.VIEWS`."""
    if not isinstance(arguments[0], Expr):
        raise Unsupported
    steps = _apply(views.VIEWS[name_of(site.operator)], site, arguments, keywords)
    for step, part in _with_sites(steps, site):
        if step.shape != part.shape:
            raise Unsupported
    return steps  # type: ignore[no-any-return]


def translate(site: Site, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """An expression, or a list of them, with eager's types and strides."""
    name = name_of(site.operator)
    if name in views.VIEWS:
        steps = steps_of(site, arguments, keywords)
        results = [building.viewed(arguments[0], step) for step, _ in _with_sites(steps, site)]
        return results if isinstance(steps, list) else results[0]
    entry = TABLE.get(name.removeprefix("_foreach_"))
    if entry is None or site.operator._schema.is_mutable:
        raise Unsupported
    if name not in UNTRIED:
        site.try_eagerly(arguments, keywords, fill=0 if name in indexing.TABLE else 1)
    found = _apply(
        functools.partial(_foreach, entry) if name.startswith("_foreach_") else entry,
        site,
        arguments,
        keywords,
    )
    results = [_settle(expr, part) for expr, part in _with_sites(found, site)]
    _give_name(results, name)
    return results if isinstance(found, list) else results[0]


def _give_name(results: Sequence[Expr], name: str) -> None:
    """To all that the operator has made. What it was made from has names already."""
    pending = list(results)
    while pending:
        expr = pending.pop()
        if not expr.name:
            expr.name = name
            pending += expr.operands


def _apply(entry: Any, site: Site, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    try:
        return entry(site, *arguments, **keywords)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:  # The entry lacks this form.
        raise Unsupported from error


def _with_sites(results: Any, site: Site) -> list[tuple[Any, Site]]:
    if isinstance(site.example, tuple | list) != isinstance(results, list):
        raise Unsupported
    if not isinstance(results, list):
        return [(results, site)]
    return [(result, site.part(position)) for position, result in enumerate(results)]


def _foreach(entry: Any, site: Site, *arguments: Any, **keywords: Any) -> list[Expr]:
    if any(isinstance(one, Expr) and one.rank > 0 for one in arguments):
        raise Unsupported
    return [
        entry(site.part(at), *(one[at] if isinstance(one, list) else one for one in arguments), **keywords)
        for at in range(len(site.example))
    ]


def _settle(expr: Expr, site: Site) -> Expr:
    """An expression as an operator's result, which is a new tensor."""
    is_at_start = site.context.symbols.size(site.example.storage_offset()) == 0
    if (
        not is_dense(site.shape, site.strides)
        and 0 not in site.shape
        or not is_at_start
        or expr.shape != site.shape
    ):
        raise Unsupported
    if (
        isinstance(expr, View | Source)
        or expr.strides not in (None, site.strides)
        or expr.dtype is not site.dtype
    ):
        expr = building.converted(expr, site.dtype)
    expr.strides = site.strides
    return expr
