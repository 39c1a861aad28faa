"""PyTorch's own samples and error inputs, for each of its entries in which the backend has work."""

import copy
import functools
import random
import warnings

import torch
from compiling import assert_same, compiled, counting, sharing
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import eltjit
from eltjit._torch import table
from eltjit._torch.memory import TYPES

# Their results are not a function of their arguments.
UNDETERMINED = ("empty", "new_empty", "resize", "jiterator", "nn.functional.fractional", "_segment_reduce")
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, operator, kinds, arguments=(), keywords=None):
        self.operators.add(operator)
        return operator(*arguments, **(keywords or {}))


def arguments_of(sample):
    return (sample.input, *sample.args), sample.kwargs


@functools.cache
def entries():
    """Those of which a sample reaches the table."""
    decomposed, found = table.decompositions(), []
    for entry in op_db:
        types = entry.supported_dtypes("cpu") & TYPES.keys()
        if not types or entry.name.startswith(UNDETERMINED):
            continue
        dtype = torch.float32 if torch.float32 in types else min(types, key=str)
        recorder = Recorder()
        for sample in list(entry.sample_inputs("cpu", dtype))[-3:]:
            arguments, keywords = arguments_of(sample)
            with recorder:
                entry.op(*arguments, **keywords)
        is_random = any(torch.Tag.nondeterministic_seeded in one.tags for one in recorder.operators)
        is_ours = any(table.name_of(one) in table.TABLE or one in decomposed for one in recorder.operators)
        found += [entry] * (is_ours and not is_random)
    return found


def with_gradients(function, calls):
    """The results, the arguments afterwards, and the gradients of those that require one."""
    calls = copy.deepcopy(calls)
    results = function(calls)
    tensors = [one for one in tree_leaves(calls) if isinstance(one, torch.Tensor)]
    leaves = [one for one in tensors if one.requires_grad]
    losses = [
        (one * torch.linspace(-1, 2, one.numel()).view(one.shape)).sum()
        for one in tree_leaves(results)
        if isinstance(one, torch.Tensor) and one.requires_grad and one.layout is torch.strided
    ]
    gradients = torch.autograd.grad(sum(losses).real, leaves, materialize_grads=True) if losses else ()
    return results, tensors, tree_map_only(torch.Tensor, torch.Tensor.contiguous, gradients)


def compare(plain, changed, calls, dtype):
    theirs, mine = with_gradients(plain, calls), with_gradients(changed, calls)
    for a, b in zip(tree_leaves(mine), tree_leaves(theirs), strict=True):
        if not isinstance(b, torch.Tensor) or not b.is_floating_point() or b.layout is not torch.strided:
            assert_same(a, b) if b is not None else None
            continue
        tolerance = max(TOLERANCES.get(one, 0) for one in (dtype, b.dtype))
        largest = b.double().nan_to_num(0, 0, 0).abs().max().item() if b.numel() else 0
        assert_same(a, b, rtol=tolerance, atol=tolerance * max(largest, 1))
    assert sharing(mine[:2]) == sharing(theirs[:2])


def check_samples(entry, seed):
    choose = random.Random(seed)
    types = sorted(entry.supported_dtypes("cpu") & TYPES.keys(), key=str)
    dtype = torch.float32 if torch.float32 in types and choose.random() < 0.4 else choose.choice(types)
    has_gradients = entry.supports_autograd and dtype in (torch.float32, torch.float64) and seed % 2 == 0
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad=has_gradients, set_seed=False))
    samples = choose.sample(samples, min(3, len(samples)))
    calls = [arguments_of(one.noncontiguous() if choose.random() < 0.2 else one) for one in samples]
    calls = tree_map_only(torch.Tensor, lambda one: one.detach().requires_grad_(one.requires_grad), calls)
    operator = entry.op

    def plain(calls):
        return [operator(*arguments, **keywords) for arguments, keywords in calls]

    try:
        with_gradients(plain, calls)
    except (RuntimeError, IndexError, ValueError):  # Some samples suit only certain layouts.
        return
    try:
        compare(plain, compiled(plain, fullgraph=False), calls, dtype)
    except Exception as difference:
        if isinstance(difference, AssertionError):
            raise
        # A refusal must be PyTorch's own, which comes before any backend sees a graph.
        try:
            compare(plain, compiled(plain, backend="aot_eager", fullgraph=False), calls, dtype)
        except type(difference):
            return
        raise
    try:
        compare(plain, eltjit.jit(plain), calls, dtype)
    except TypeError as refusal:
        assert "depends on an array's values" in str(refusal)


def test_samples(seeds):
    with counting() as counts, warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", "eltjit")
        for seed in seeds(len(entries())):
            entry = entries()[seed % len(entries())]
            torch.manual_seed(seed)
            try:
                check_samples(entry, seed)
            except Exception as error:
                error.add_note(f"--seed={seed}: {entry.full_name}")
                raise
    assert counts["fused_ops"] > counts["eager_ops"]


def test_error_inputs(seeds):
    cases = [
        (entry, case.sample_input)
        for entry in entries()
        if entry.error_inputs_func
        for case in entry.error_inputs("cpu")
    ]
    random.Random(0).shuffle(cases)
    lost = []
    for seed in seeds(150):
        entry, sample = cases[seed % len(cases)]
        operator = entry.op

        def plain(arguments, keywords, operator=operator):
            return operator(*arguments, **keywords)

        def raises(function, sample=sample):
            try:
                with warnings.catch_warnings(action="ignore"):
                    function(*arguments_of(sample))
            except Exception:
                return True
            return False

        if raises(plain):
            ways = {"backend": compiled(plain, fullgraph=False), "decorator": eltjit.jit(plain)}
            lost += [f"{way}: {entry.full_name} of {sample}" for way in ways if not raises(ways[way])]
    assert not lost, "\n".join(lost)
