"""The entries for products with a few rows, and for attention with one query. Both are bound by memory."""

from __future__ import annotations

from typing import Any

import torch

from eltjit._core import DType
from eltjit._graph.building import compute, converted, reduce, reshaped, sliced, staged, unsqueezed
from eltjit._graph.expressions import Compute, Expr, Uninitialised, Unsupported
from eltjit._graph.graph import Call
from eltjit._graph.layout import dense_strides
from eltjit._graph.sizes import quotient
from eltjit._operators import fn
from eltjit._program import Value
from eltjit._torch.elementwise import Entry, scaled
from eltjit._torch.reductions import safe_softmax
from eltjit._torch.site import Site
from eltjit._types import FLOATS, working_type


def _most_rows(dtype: DType) -> int:
    """With more rows, columns and terms than this, a product is bound by arithmetic, and PyTorch wins."""
    return 2 if dtype is DType.bf16 and torch.ops.mkldnn._is_mkldnn_bf16_supported() else 4


def _dot(a: Expr, b: Expr, axis: int) -> Expr:
    """Of operands that broadcast. It is not yet rounded to their type."""
    if a.dtype not in FLOATS or a.dtype is not b.dtype or 0 in (*a.shape, *b.shape):
        raise Unsupported
    terms = compute(lambda x, y: x * y, [a, b], working_type(a.dtype))
    sums = reduce(fn.reduce_sum, [terms], [axis % terms.rank], terms.dtype)
    assert isinstance(sums, Compute)
    sums.is_outermost = True
    return sums


def _product(site: Site, a: Expr, b: Expr) -> Expr:
    if b.rank == 1:
        return reshaped(_dot(a, b, -1), site.shape)
    if not any(isinstance(one, int) and one <= _most_rows(a.dtype) for one in (*a.shape[-2:], b.shape[-1])):
        raise Unsupported
    return reshaped(_dot(unsqueezed(a, a.rank), unsqueezed(b, b.rank - 2), -2), site.shape)


def _product_plus(site: Site, bias: Expr, a: Expr, b: Expr, *, beta: Any = 1, alpha: Any = 1) -> Expr:
    # With a factor of 0, eager reads nothing.
    if not all(isinstance(one, int | float) and one != 0 for one in (alpha, beta)):
        raise Unsupported
    product = _product(site, a, b)
    return compute(
        lambda x, y: scaled(x, alpha) + scaled(y, beta), [product, bias], site.dtype, work=product.dtype
    )


def _check_lengths(keys: int, values: int) -> None:
    """PyTorch gives the two lengths a symbol each, and does not guard that they stay equal."""
    if keys != values:
        raise RuntimeError(f"attention needs a value for each key, but there are {values} for {keys}")


def _attention(
    site: Site,
    q: Expr,
    k: Expr,
    v: Expr,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Any = None,
    scale: Any = None,
) -> list[Expr]:
    batch, heads, queries, width = q.shape
    sharers = quotient(heads, k.shape[1])
    if (
        queries != 1
        or dropout_p
        or is_causal
        or site.is_used(1)
        or sharers is None
        or k.shape[:2] != v.shape[:2]
    ):
        raise Unsupported
    if k.shape[0] != batch or (attn_mask is not None and attn_mask.dtype is DType.boolean):
        raise Unsupported
    if k.shape[2] != v.shape[2]:
        site.context.graph.calls.append(Call(_check_lengths, [k.shape[2], v.shape[2]]))
        v = sliced(v, 2, 0, k.shape[2])
    # The axes are the batch, the heads of the keys, the queries that share each, the keys and the width.
    # The query and the shares are staged, or each would be worked out again along one of those.
    scores = _dot(
        reshaped(staged(q, dense_strides(q.shape)), (batch, k.shape[1], sharers, 1, width)),
        unsqueezed(k, 2),
        4,
    )
    work = scores.dtype

    def scaled_score(score: Value, given: Value | None, count: Value, mask: Value | None) -> Value:
        score = score * (fn.rsqrt(count) if given is None else given)
        return score if mask is None else score + mask

    terms = [
        reshaped(scores, (batch, heads, 1, k.shape[2])),
        site.operand(scale, work),
        site.operand(width, work),
        attn_mask,
    ]
    shares = compute(safe_softmax, [compute(scaled_score, terms, work)], work, axes=[3])
    mixed = _dot(
        reshaped(staged(shares, dense_strides(shares.shape)), scores.shape),
        converted(unsqueezed(v, 2), work),
        3,
    )
    return [reshaped(mixed, site.part(0).shape), Uninitialised(site.part(1).dtype, site.part(1).shape)]


TABLE: dict[str, Entry] = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot"], _product),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], _product_plus),
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
}
