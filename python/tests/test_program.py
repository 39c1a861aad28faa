"""Desc, Program and Kernel."""

import numpy as np
import pytest
import torch

import eltjit
from eltjit import Desc, DType, Program


def scaling(x, y):
    program = Program()
    program.output(x, eltjit.min(program.input(x) * program.input(y), 6))
    return program


def test_a_blocked_layout_and_its_gradient(generates_code):
    x, y = Desc(DType.f32, (1, 20, 3, 3), "nChw16c"), Desc(DType.f32, (1, 20), "nc")
    assert (x.dims, x.type, x.bytes()) == ((1, 20, 3, 3), DType.f32, 4 * 32 * 9)
    data, scale = np.full((2, 9, 16), 0.5, np.float32), np.arange(20, dtype=np.float32)
    result = np.full_like(data, np.nan)
    kernel = eltjit.compile(scaling(x, y))
    kernel.run(data, scale, result)
    channels = np.pad(np.minimum(scale / 2, 6), (0, 12))
    np.testing.assert_array_equal(result, np.broadcast_to(channels.reshape(2, 1, 16), data.shape))
    assert kernel.backend().startswith("avx") == generates_code

    slope = np.empty_like(scale)
    eltjit.compile(eltjit.gradient(scaling(x, y), [1]), ties="second").run(
        data, scale, np.ones_like(data), slope
    )
    np.testing.assert_array_equal(slope, np.where(scale < 12, 4.5, 0))


def test_run_time_extents_indices_and_random_numbers():
    rows = Desc(DType.f32, (eltjit.dynamic(0), 5))
    program = Program()
    program.output(rows, program.index(0) + program.uniform(7))
    kernel = eltjit.compile(program)
    for count in (3, 40):
        result = np.empty((count, 5), np.float32)
        kernel.run(result, extents=[count])
        np.testing.assert_array_equal(np.floor(result).T, np.broadcast_to(np.arange(count), (5, count)))
        assert len(np.unique(result)) == result.size


def test_windows_tables_and_scatters():
    line, bins, p = Desc(DType.f32, [4]), Desc(DType.s32, [3]), Program()
    largest = eltjit.reduce_max(p.input(line.pad(0, 1, 1).window(0, 3), -np.inf), 1)
    table, index = p.table(line), p.input(Desc(DType.s16, [4, 1]))
    p.require(largest < 9, "too large")
    p.output(Desc(DType.f32, [4, 1]), largest + table.at([index]) + table.at([index - 1], 100))
    p.scatter_add(bins, [index], 1)
    kernel, x, z, counts = eltjit.compile(p), np.float32([-1, -4, -3, -2]), np.zeros(4, "f"), np.zeros(3, "i")
    kernel.run(x, x, np.int16([0, 2, 2, 1]), z, counts)
    assert (z.tolist(), counts.tolist()) == ([98, -8, -9, -7], [3, 3, 6])
    with pytest.raises(ValueError, match="index 7 is outside axis 0"):
        kernel.run(x, x, np.int16([0, 7, 2, 1]), z, counts)
    with pytest.raises(ValueError, match="too large"):
        kernel.run(x + 20, x, np.int16([0, 2, 2, 1]), z, counts)


def test_strided_buffers():
    source = np.arange(12, dtype=np.float32)
    program = Program()
    program.output(Desc(DType.f32, [12]).slice(0, 2, 6), program.input(Desc.strided(DType.f32, [6], [-2])))
    result = np.zeros(12, np.float32)
    eltjit.compile(program).run(source[::-2], result)
    assert result.tolist() == [0, 0, 11, 9, 7, 5, 3, 1, 0, 0, 0, 0]


def test_buffers_are_checked():
    x = Desc(DType.f32, [8])
    kernel, good = eltjit.compile(scaling(x, x)), np.ones(8, np.float32)
    with pytest.raises(TypeError, match="takes 3 buffers"):
        kernel.run(good, good)
    with pytest.raises(ValueError, match="buffer 2 has 28 bytes, but its Desc needs 32"):
        kernel.run(good, good, np.ones(7, np.float32))
    with pytest.raises(ValueError, match="contiguous"):
        kernel.run(good, np.ones(16, np.float32)[::2], good)
    with pytest.raises(TypeError, match="buffer 0 is of int32"):
        kernel.run(np.ones(8, np.int32), good, good)
    with pytest.raises(ValueError, match="read-only"):
        kernel.run(good, good, np.frombuffer(bytes(32), np.float32))
    with pytest.raises(ValueError, match="nChw7q"):
        Desc(DType.f32, (1, 2, 3, 4), "nChw7q")


def copying(desc):
    program = Program()
    program.output(desc, program.input(desc))
    return eltjit.compile(program)


def test_an_array_in_another_order_is_never_read_transposed():
    kernel, source = copying(Desc(DType.f32, (2, 3))), np.arange(6, dtype=np.float32).reshape(2, 3)
    for first, second in ("FC", "CF", "FF"):
        result = np.empty_like(source, order=second)
        kernel.run(source.copy(order=first), result)
        assert result.tolist() == source.tolist()
    with pytest.raises(ValueError, match="C-contiguous"):
        kernel.run(source.T, result)


def test_empty_buffers():
    assert copying(Desc(DType.f64, [0])).run(np.zeros(0), np.zeros(0)) is None


def test_autograd_notices_a_write_to_what_it_saved():
    x, factor = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (x * factor).sum()
    copying(Desc(DType.f32, [3])).run(torch.zeros(3), factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
