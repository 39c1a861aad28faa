"""Where tracers are known to change a function's answers. Each test stands for a kind of fault."""

import collections
import copy
import functools
import math
import pickle
import random
import sys
import types

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import eltjit
from eltjit import jit

X = np.array([1, 2, 4], np.float32)
both_libraries = pytest.mark.parametrize("array", [np.array, lambda *given: torch.tensor(np.array(*given))])


def same(function, *arguments, is_fused=True):
    """The function's own result, to the bit."""
    decorated = jit(function)
    with np.errstate(all="ignore"):
        for _ in range(2):
            result = decorated(*arguments)
            assert repr(result) == repr(function(*arguments))
            assert type(result) is type(function(*arguments))
        plan = decorated.explain(*arguments)
    assert not is_fused or ("as it is written" not in plan and "left to" not in plan), plan
    return result


@both_libraries
def test_integer_constants_are_exact(array):
    assert same(lambda x: x % 1000000007, array([1000000007, 1000000008])).tolist() == [0, 1]
    assert same(lambda x: x + (2**53 + 1), array([2])).tolist() == [2**53 + 3]


@both_libraries
def test_arithmetic_on_numbers_is_pythons(array):
    assert same(lambda x, n: x * 2**-n, array(X), 3).tolist() == (X / 8).tolist()
    assert same(lambda x, a, b: x * (a + b), array(X), True, True).tolist() == (X * 2).tolist()
    assert same(lambda x, n: x * (n**40 // n**39), array(X), 7).tolist() == (X * 7).tolist()


def test_a_number_that_the_type_cannot_hold():
    with pytest.raises(OverflowError, match="out of bounds for int32"):
        jit(lambda x: eltjit.min(x, sys.maxsize))(np.array([5], np.int32))
    scaled = jit(lambda x, k: x * k)
    assert scaled(np.array([1], np.uint8), 255) == 255
    with pytest.raises(OverflowError, match="256 out of bounds for uint8"):
        scaled(np.array([1], np.uint8), 256)
    same(lambda x, k: x * k, torch.tensor([3], dtype=torch.uint8), 256)


def test_the_type_of_a_choice_between_numbers():
    function = jit(lambda x: x * eltjit.select(x > 0, 1.0, 0.5))
    assert function(torch.ones(2)).dtype is torch.float32
    assert function(X).dtype == (X * np.where(X > 0, 1.0, 0.5)).dtype


SCALE = 2


def test_what_a_function_finds_never_goes_stale(monkeypatch):
    scale, settings, table, weights = 2, types.SimpleNamespace(scale=2), {"scale": 2}, np.full(3, 2, "f4")
    function = jit(lambda x: x * scale + x * SCALE + x * settings.scale + x * table["scale"] + x * weights)
    total = 10
    for value in (3, 4, 5):
        for change in range(5):
            assert function(X).tolist() == (X * total).tolist()
            total += 1
            scale = value if change == 0 else scale
            monkeypatch.setitem(globals(), "SCALE", value if change == 1 else SCALE)
            settings.scale = value if change == 2 else settings.scale
            table["scale"] = value if change == 3 else table["scale"]
            weights[:] = value if change == 4 else weights
    assert "as it is written" not in function.explain(X)


def test_what_python_needs_selects_a_trace():
    def function(x, k, name, kind):
        y = x * 2 if x.dtype == np.float32 else x * 3
        y = y + 1 if k in {1, 2} else y
        return getattr(y, name)(axis=k % 2).astype(kind) if k else -y

    decorated, x = jit(function), np.arange(6, dtype=np.float32).reshape(2, 3)
    for given in [
        (x, 1, "sum", "f8"),
        (x, 2, "sum", "f8"),
        (x, 3, "max", int),
        (x.astype(float), 0, "", None),
    ] * 2:
        assert repr(decorated(*given)) == repr(function(*given))
        assert "as it is written" not in decorated.explain(*given)


@both_libraries
def test_in_place_operators_change_the_callers_array(array):
    @jit
    def step(p, g):
        p -= 0.5 * g

    p = array(X)
    assert step(p, array(X)) is None
    assert p.tolist() == (X / 2).tolist()
    assert "as it is written" not in step.explain(p, array(X))


def test_a_write_follows_the_reads_of_its_statement():
    def function(x):
        x[1:] += x[:-1]

    x = np.ones(100)
    jit(function)(x)
    assert x.tolist() == [1] + [2] * 99


def test_two_arguments_that_are_written_from_each_other():
    def function(a, b):
        b += a * 1
        kept = a + np.arange(8).reshape(2, 4)
        a[None][0] = b
        a[1:] = b[1:]
        return kept

    a, b = np.arange(4.0), np.ones(4)
    jit(function)(a, b)
    assert a.tolist() == b.tolist() == [1, 2, 3, 4]


def test_no_grad_inside_a_function():
    @jit
    def function(x):
        with torch.no_grad():
            y = x * 2
        return y * x

    x = torch.ones((), requires_grad=True)
    assert torch.autograd.grad(function(x), x)[0] == 2


def test_random_numbers_and_side_effects_happen_in_each_call():
    noisy, calls, counter = jit(lambda x: x + random.random()), [], types.SimpleNamespace(count=0)
    assert noisy(X)[0] != noisy(X)[0]

    def counted(x):
        counter.count += 1
        return x * counter.count

    logged, counted = jit(lambda x: calls.append(1) or x), jit(counted)
    assert [counted(logged(X))[0] for _ in range(4)] == [1, 2, 3, 4]
    assert (len(calls), counter.count) == (4, 4)


def test_numpys_error_state():
    inverse, zero = jit(lambda x: 1 / x), np.zeros(1)
    assert inverse(zero) == math.inf
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        inverse(zero)


def test_the_librarys_special_paths():
    assert repr(same(lambda x: x**0.5, np.array([-math.inf, -0.0])).tolist()) == "[nan, -0.0]"
    assert same(lambda x: x[0] ** 0.5, np.array([-math.inf])) == math.inf
    assert same(lambda x: x**2, np.array([True])).dtype == np.int8
    assert same(lambda x: x // 0.1, np.array([-1], np.float16)) == -11
    assert not same(lambda x, y: x < y, torch.tensor([5], dtype=torch.uint8), torch.tensor(257))


Pair = collections.namedtuple("Pair", "low high")


def test_what_is_returned():
    same(lambda x: [x + 1, {"a": x * 2}, None], X)
    same(lambda x: Pair(x - 1, x + 1), X)
    assert same(lambda x, k: k * 2, X, 3) == 6
    assert jit(lambda x: x)(X) is X
    assert jit(lambda x: x[1:])(X).base is X


def test_a_method():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @jit
        def scaled(self, x):
            return x * self.factor

    assert [Scaler(factor).scaled(X)[0] for factor in (2, 3, 4)] == [2, 3, 4]
    assert "as it is written" not in Scaler.scaled.explain(Scaler(2), X)


def test_an_unused_result_does_not_spoil_a_gradient():
    x = torch.zeros((), requires_grad=True)
    assert torch.autograd.grad(jit(lambda x: (x * 2, eltjit.sqrt(x)))(x)[0], x)[0] == 2


def test_tensors_that_are_not_plain_memory():
    square, x = jit(lambda x: x * x), torch.arange(4.0)
    square(x)
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(square(forward_ad.make_dual(x, x))).tangent.tolist() == [0, 2, 8, 18]
    assert make_fx(lambda x: square(x))(x)(x + 1).tolist() == [1, 4, 9, 16]
    assert square(TwoTensor(x, -x)[1:]).b.tolist() == [1, 4, 9]
    assert torch.vmap(square)(x).tolist() == [0, 1, 4, 9]
    assert square(x._neg_view()).tolist() == [0, 1, 4, 9]
    with pytest.warns(PendingDeprecationWarning):
        assert square(np.matrix([[1.0, 2], [3, 4]])).tolist() == [[7, 10], [15, 22]]


def test_a_gradient_with_no_memory():
    x = torch.ones(3, requires_grad=True)
    jit(lambda x: x * 2)(x).sgn().sum().backward()
    assert x.grad.tolist() == [0] * 3


def test_errors_of_the_callers_library():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        jit(lambda x, y: x // y)(torch.tensor([1]), torch.tensor([0]))
    power = jit(lambda x, n: x**n)
    assert power(np.array([2]), 5) == 32
    with pytest.raises(ValueError, match="Integers to negative integer powers"):
        power(np.array([2]), -1)


def shifted(x, k=0):
    return x + k


def test_copies():
    assert pickle.loads(pickle.dumps(jit(shifted)))(X, 1)[0] == 2
    assert copy.deepcopy(jit(functools.partial(shifted, k=1)))(X)[0] == 2


def test_the_extreme_of_no_booleans():
    extremes = jit(lambda x: (eltjit.reduce_max(x), eltjit.reduce_min(x)))(np.zeros(0, bool))
    assert [one.item() for one in extremes] == [False, True]


def test_squares_that_overflow_never_give_zeros():
    result = jit(eltjit.layer_norm)(np.array([1, -2, 3], np.float32) * 1e20)
    assert np.isnan(result).all() or np.allclose(result, [0.16, -1.30, 1.14], atol=0.01)


def test_a_probability_near_one():
    first = jit(eltjit.log_softmax)(np.array([0, -18], np.float32))[0]
    assert first == pytest.approx(-1.523e-8, rel=1e-3, abs=0)


def test_the_gradient_of_clamp_at_a_bound_is_this_pytorchs():
    x = torch.tensor([0.0, 0.5, 1.0], requires_grad=True)
    for function in (lambda x: x.clamp(0, 1), lambda x: x.clamp(min=0), torch.relu):
        assert torch.autograd.grad(jit(function)(x).sum(), x)[0].equal(
            torch.autograd.grad(function(x).sum(), x)[0]
        )


def test_the_librarys_own_reductions_and_scans():
    def function(x):
        extremes = eltjit.argmax(x), eltjit.argmin(x.T, 0), eltjit.reduce_any(x, 1), eltjit.reduce_all(x, 0)
        return *extremes, eltjit.variance(x, 1), eltjit.reduce_prod(x, 0), eltjit.cumsum(x[::-1], 0)

    x = np.random.default_rng(0).integers(-3, 4, (5, 7)).astype(np.int32)
    kept = {"keepdims": True}
    expected = x.argmax(**kept), x.T.argmin(0, **kept), x.any(1, **kept), x.all(0, **kept)
    expected += x.var(1, **kept), x.prod(0, **kept), x[::-1].cumsum(0)
    for mine, theirs in zip(jit(function)(x), expected, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-12, strict=True)
