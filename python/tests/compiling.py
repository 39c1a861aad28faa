"""Runs a function through the backend and through eager PyTorch."""

import contextlib
import copy

import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import eltjit


def compiled(function, **options):
    torch._dynamo.reset()
    return torch.compile(function, **{"backend": "eltjit", "fullgraph": True, **options})


@contextlib.contextmanager
def counting():
    """Gives a dict, which at the end has what the block added to the backend's counts."""
    before, added = eltjit.torch.stats(), {}
    yield added
    added.update({name: count - before[name] for name, count in eltjit.torch.stats().items()})


def significant_strides(tensor):
    return [stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True) if extent > 1]


def assert_same(actual, expected, **tolerances):
    assert_close(actual, expected, equal_nan=True, **tolerances)
    for mine, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if isinstance(mine, torch.Tensor) and mine.numel():
            assert significant_strides(mine) == significant_strides(theirs)


def sharing(tensors):
    """For each tensor, the first that has its memory."""
    memories = [
        one.untyped_storage().data_ptr() for one in tree_leaves(tensors) if isinstance(one, torch.Tensor)
    ]
    return [memories.index(memory) for memory in memories]


def check(function, *arguments, run=None, **tolerances):
    """Compares values, types, strides, mutation and aliasing. Gives the backend's counts."""
    mine, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with counting() as counts:
        actual = (run or compiled(function))(*mine)
    expected = function(*theirs)
    assert_same((actual, mine), (expected, theirs), **tolerances)
    assert sharing((mine, actual)) == sharing((theirs, expected))
    return counts
