"""NumPy as people write it becomes kernels, and leaves nothing to NumPy. It needs no PyTorch."""

import copy

import functions
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import eltjit


def check(function, *arguments):
    decorated, mine, theirs = eltjit.jit(function), copy.deepcopy(arguments), copy.deepcopy(arguments)
    actual, expected = decorated(*mine), function(*theirs)
    assert type(actual) is type(expected)
    for a, b in zip([actual, *mine], [expected, *theirs], strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4, strict=True)
    explanation = decorated.explain(*mine)
    assert "backend:" in explanation
    assert "left to the caller" not in explanation


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", functions.arguments("float32", 10), ids=lambda one: one.__name__)
def test_the_benchmarks_functions(function, dtype):
    check(function, *functions.arguments(dtype, 300)[function])


# Of x, which is 6x20 with a NaN, and i, which is 6x3 and holds indices.
CALLS = """
    np.clip(x, 0, 1); x.clip(max=0); np.select([x > 1, x < 0], [x, -x], 2); np.nan_to_num(x); np.diff(x, 2, 0)
    np.roll(x, (1, -3), (0, 1)); np.roll(x, 7); np.pad(x, 2); np.pad(x, ((0, 9), (3, 1)), 'reflect')
    np.concatenate([x, i], 1); np.stack([x, x * 2], -1); np.vstack([x, x[0]]); np.take(x, i, 1); np.take(x, i)
    np.take_along_axis(x, i, 1); windows(x, 3, 1).sum(-1); np.linalg.norm(x, axis=1); np.linalg.norm(x[1:])
    x[i]; x[:, i]; x[i, i]; x[[0, -1], 2:]; np.nansum(x, 1); np.nanmean(x); np.nanstd(x, 0, ddof=1)
    np.nanmax(x, 1)
    np.nanargmin(x, 1); np.nancumsum(x, 1); x.cumsum(0); x.argmin(1); x.prod(1); (x > 0).any(0); np.ptp(x, 1)
    special.erfc(x) + special.ndtr(x) + special.expit(x) + special.erf(x); np.arctan2(x, 2); np.round(x, 1)
"""


@pytest.mark.parametrize("call", [one.strip() for one in CALLS.strip().replace("\n", ";").split(";")])
def test_a_call_is_fused(call):
    random = np.random.default_rng(0)
    x, i = random.normal(size=(6, 20)), random.integers(-6, 6, (6, 3))
    x[0, 3] = np.nan
    check(eval(f"lambda x, i: {call}", {"np": np, "special": special, "windows": sliding_window_view}), x, i)


@pytest.mark.parametrize("stray", [3, -4, 2**32 + 1, -(2**63)])
def test_a_stray_index_raises_numpys_error_even_if_it_is_not_used(stray):
    first = eltjit.jit(lambda x, i: x[:, i][:, 0] + 1)
    x = np.ones((2, 3))
    assert first(x, np.array([0, -3])).tolist() == [2, 2]
    with pytest.raises(IndexError, match=f"index {stray} is out of bounds for axis 1 with size 3"):
        first(x, np.array([0, stray]))


def test_what_has_no_kernel_is_listed():
    function = eltjit.jit(lambda x: np.sort(x @ x.T + 1) * 2)
    x = np.arange(6.0).reshape(2, 3)
    assert function(x).tolist() == [[12, 30], [30, 102]]
    assert "library: matmul" in function.explain(x)
    assert "library: sort" in function.explain(x)
