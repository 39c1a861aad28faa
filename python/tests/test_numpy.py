"""@eltjit.jit on NumPy arrays."""

import itertools
import math
import operator
import pickle
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

import eltjit

TYPES = [np.bool_, np.uint8, np.int8, np.int32, np.int64, np.float16, np.float32, np.float64]


def sample(shape, dtype=np.float32, seed=0):
    values = np.random.default_rng(seed).standard_normal(shape)
    if dtype is np.bool_:
        return np.asarray(values > 0)
    return np.asarray((values * 60).astype(np.int64) if np.dtype(dtype).kind in "iu" else values).astype(
        dtype
    )


def assert_matches(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        tolerance = 16 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def kernels_made():
    return eltjit.cache_stats()["misses"]


@eltjit.jit
def block(x, skip, gain):
    """Adds and normalises."""
    return eltjit.rms_norm(x + skip, axis=-1, epsilon=1e-6) * gain


def block_in_numpy(x, skip, gain):
    h = x + skip
    return h / np.sqrt(np.mean(h * h, axis=-1, keepdims=True) + 1e-6) * gain


def test_a_block_runs_as_generated_code(generates_code):
    arguments = sample((5, 70)), sample((5, 70), seed=1), sample(70, seed=2)
    assert_matches(block(*arguments), block_in_numpy(*arguments))
    assert ("avx" in block.explain(*arguments).splitlines()[0]) == generates_code
    assert (block.__name__, block.__doc__) == ("block", "Adds and normalises.")
    assert pickle.loads(pickle.dumps(block)) is block


def test_numpy_is_enough():
    script = "import sys, numpy, eltjit; eltjit.jit(abs)(numpy.ones(3)); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


BINARY = "add sub mul truediv floordiv mod and_ or_ xor lt eq"


@pytest.mark.parametrize("name", BINARY.split())
def test_types_and_values_are_numpys(name):
    function = getattr(operator, name)
    compiled = eltjit.jit(function)
    others = [*(sample(19, dtype, 1) for dtype in TYPES), True, 3, 2.5, np.float32(2), np.int64(7)]
    for dtype, y in itertools.product(TYPES, others):
        x = sample(19, dtype)
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = function(x, y)
        except TypeError:
            expected = None
        if expected is None:
            with pytest.raises(TypeError):
                compiled(x, y)
            continue
        assert_matches(compiled(x, y), expected)
        if np.ndim(y) == 0:
            assert_matches(eltjit.jit(lambda x, y=y: function(x, y))(x), expected)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_functions_and_reductions_have_numpys_types(dtype):
    x = sample((3, 21), dtype)
    actual = eltjit.jit(
        lambda x: (
            *(eltjit.tanh(x), abs(x), -x, x**3, eltjit.floor(x), eltjit.select(x > 1, x, 0)),
            *(eltjit.reduce_max(x, 0), eltjit.mean(x, (0, 1)), eltjit.reduce_sum(x > 1, -1)),
        )
    )(x)
    expected = (
        *(np.tanh(x), abs(x), -x, x**3, np.floor(x), np.where(x > 1, x, 0)),
        *(x.max(0, keepdims=True), x.mean(keepdims=True), (x > 1).sum(-1, keepdims=True)),
    )
    for pair in zip(actual, expected, strict=True):
        assert_matches(*pair)


FUNCTIONS = {
    **{name: getattr(np, name) for name in ["exp", "expm1", "sin", "cos", "ceil", "trunc", "round", "sign"]},
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(),
    "log_softmax": lambda x: x - np.log(np.exp(x).sum()),
    "layer_norm": lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-5),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    x = sample(50, np.float64)
    assert_matches(eltjit.jit(getattr(eltjit, name))(x), FUNCTIONS[name](x))


def test_integers_are_exact():
    x = np.array([2**53 + 1, -3, 2], np.int64)
    assert_matches(eltjit.jit(lambda x, n: x + n)(x, 2**60 + 1), x + (2**60 + 1))
    assert_matches(eltjit.jit(lambda x, n: x**n)(x, 39), x**39)
    assert eltjit.jit(lambda x: x < 300)(np.array([200], np.uint8)).all()


def test_cast_rounds_and_saturates():
    x = np.array([1.5, 2.5, 300, -1, 1 / 7], np.float32)
    assert eltjit.jit(lambda x: eltjit.cast(x, np.uint8))(x).tolist() == [2, 2, 255, 0, 0]
    rounded = eltjit.jit(lambda x: eltjit.cast(eltjit.cast(x, eltjit.DType.f16), "float32"))
    assert rounded(x)[-1] == 0.142822265625


def test_any_strides():
    whole = sample((6, 8, 10))
    unaligned = np.zeros((6, 10), [("pad", "u1"), ("value", "f4")])["value"]
    unaligned[...] = whole[:, 0]
    views = [whole.T, whole[::-1, :, ::-2], whole[:, 3], np.broadcast_to(whole[0, 0], (4, 10)), unaligned]
    for x in views * 2:
        arguments = x, np.float32(0.5), sample(x.shape[-1])
        assert_matches(block(*arguments), block_in_numpy(*arguments))
    assert block(whole.T, 1, 1).flags.f_contiguous


def test_each_result_has_its_own_shape():
    function = eltjit.jit(lambda x, y: (x * y, y + 1, eltjit.reduce_sum(x, 1), eltjit.reduce_sum(x * y)))
    for rows in (4, 1, 0):
        x, y = sample((rows, 1)), sample(7)
        expected = x * y, y + 1, x, (x * y).sum(keepdims=True)
        for pair in zip(function(x, y), expected, strict=True):
            assert_matches(*pair)


def test_empty_and_rank_zero():
    assert block(sample((0, 3)), 1, 1).shape == (0, 3)
    assert eltjit.jit(lambda x: eltjit.reduce_sum(x, 0))(sample((0, 2))).tolist() == [[0, 0]]
    assert eltjit.jit(lambda x, y: eltjit.mean(x) * y)(np.array(3.0), 2) == 6


def test_numbers_are_run_time_arguments():
    @eltjit.jit
    def limited(x, limit):
        return eltjit.min(x, 1 - limit)

    x = np.full(3, 10, np.float32)
    assert limited(x, 0.5).dtype == np.float32
    before = kernels_made()
    assert [limited(x, limit)[0] for limit in (-2.0, -4.0, -6.0)] == [3, 5, 7]
    assert (sum(map(len, limited._routines.values())), kernels_made()) == (1, before)


@pytest.mark.parametrize(
    "view", [lambda x, n: x[:, :n].copy(), lambda x, n: x[:, :n], lambda x, n: x[:, :n].copy()[::-1]]
)
def test_a_thousand_lengths_share_kernels(view):
    function, whole, before = eltjit.jit(block.__wrapped__), sample((3, 1000)), kernels_made()
    for length in range(1, 1001):
        arguments = view(whole, length), 0.25, whole[0, :length]
        assert_matches(function(*arguments), block_in_numpy(*arguments))
    assert kernels_made() - before <= 8


def test_out():
    x, gain = sample((4, 9)), sample(9)
    expected = block_in_numpy(x, x, gain)
    wider = np.zeros((4, 18))
    assert block(x, x, gain, out=wider[:, ::2]).base is wider
    assert_matches(wider[:, ::2].astype(np.float32), expected)
    assert not wider[:, 1::2].any()
    assert block(x, x, gain, out=x) is x
    assert_matches(x, expected)
    outs = np.empty(9, np.float32), np.empty(9, bool)
    assert all(map(operator.is_, eltjit.jit(lambda x: (-x, x > 0))(gain, out=outs), outs))
    assert_matches(outs[1], gain > 0)


def test_keywords_defaults_none_and_nesting():
    @eltjit.jit
    def affine(x, bias=None, *, scale=2):
        return x * scale if bias is None else x * scale + bias

    x = sample(5)
    assert_matches(affine(x), x * 2)
    assert_matches(affine(x, None, scale=3), x * 3)
    assert_matches(affine(bias=1.5, x=x, out=np.empty_like(x)), x * 2 + 1.5)
    assert_matches(eltjit.jit(lambda x: affine(x, x, scale=4) - 1)(x), x * 4 + x - 1)


def read_only():
    array = sample(3)
    array.flags.writeable = False
    return array


X = sample(3)
ADD = eltjit.jit(lambda x, y: x + y)
MISTAKES = [
    (lambda: ADD(X, sample(4)), ValueError, "could not be broadcast together"),
    (lambda: ADD(X, X, out=read_only()), ValueError, "out is read-only"),
    (lambda: ADD(X, X, out=sample(4)), ValueError, "out has the shape"),
    (lambda: ADD(X, X, out=(X, X)), ValueError, "out has 2 arrays"),
    (lambda: ADD(X, X, out=[1, 2, 3]), TypeError, "out must be an array"),
    (lambda: ADD(X, X, out=sample(3, np.int32)), TypeError, "cannot hold"),
    (lambda: ADD(X[1:], 1, out=X[:-1]), ValueError, "overlap"),
    (lambda: ADD(sample(3, np.int64), 2**70), OverflowError, "too large"),
    (lambda: ADD(X), TypeError, "missing 1 required"),
    (lambda: eltjit.jit(lambda x: x if x > 0 else -x)(X), TypeError, "`if`.*eltjit.select"),
    (lambda: eltjit.jit(lambda x: eltjit.bit_and(x, 1))(X), TypeError, "bit_and does not take float32"),
    (lambda: eltjit.jit(lambda x: eltjit.mean(x, 1))(X), ValueError, "axis 1 is out of range"),
    (lambda: eltjit.jit(eltjit.tanh)(X.astype(np.complex64)), TypeError, "no type complex64"),
    (lambda: eltjit.jit(abs, accuracy="best"), ValueError, "accuracy must be one of"),
    (lambda: eltjit.tanh(X), TypeError, "inside an @eltjit.jit function"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_is_named(mistake, error, message):
    before = X.copy()
    with pytest.raises(error, match=message):
        mistake()
    assert_matches(X, before)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (X.astype(np.complex64), "no type complex64"),
        (X.astype(">f4"), "no type >f4"),
        (np.ma.array(X, mask=[0, 1, 0]), "MaskedArray has rules of its own"),
        (np.zeros((1,) * 9), "rank 9"),
    ],
)
def test_what_no_kernel_takes_runs_as_it_is_written(y, cause):
    assert repr(ADD(X, y)) == repr(X + y)
    assert cause in ADD.explain(X, y)


def test_large_work_releases_the_gil():
    x = sample(1 << 22)
    function, started, progress = eltjit.jit(lambda x: eltjit.tanh(x)), threading.Event(), []
    out = function(x)
    other = threading.Thread(target=lambda: (started.wait(), progress.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread runs only if this one lets it.
    try:
        other.start()
        started.set()
        for _ in range(200):
            if not progress:
                function(x, out=out)
        assert progress
    finally:
        sys.setswitchinterval(interval)
        other.join()
