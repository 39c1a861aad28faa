"""The measurements of one model. Each is made in a process of its own, so that none inherits caches."""

import functools
import itertools
import resource
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import onnxruntime
import torch
import torch._inductor.metrics
from models import ROWS, Compiler, Work
from timing import time_in_turns


def _through(**options: Any) -> Compiler:
    return lambda model, inputs=None: torch.compile(model, **options)


def _exported(model: Any, inputs: Sequence[Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Its idle threads would take a core from the next contender.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(model, tuple(inputs), f"{folder}/model.onnx", verbose=False)
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    feed = {one.name: given.numpy() for one, given in zip(session.get_inputs(), inputs, strict=False)}
    return lambda *_: torch.from_numpy(session.run(None, feed)[0])


COMPILERS: dict[str, Compiler] = {
    "eager": lambda model, inputs=None: model,
    "aot_eager": _through(backend="aot_eager"),
    "eltjit": _through(backend="eltjit"),
    "eltjit, frozen": _through(backend="eltjit", options={"freezing": True}),
    "Inductor": _through(backend="inductor"),
    "Inductor, frozen": _through(backend="inductor"),
    "ONNX Runtime": _exported,
}


def _cpu_seconds() -> float:
    """With those of finished child processes, such as Inductor's C++ compiler."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_bytes(work: Work) -> int:
    """Of the tensors that a call allocates."""
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [one for one in profile.profiler.kineto_results.events() if one.name() == "[memory]"]
    events.sort(key=lambda one: one.start_ns())
    return max(itertools.accumulate((int(one.nbytes()) for one in events), initial=0))


def measure(row: str, threads: int, contenders: Sequence[str]) -> dict[str, Any]:
    """The first contender is eager, which judges the others. Only the second's first call is cold."""
    torch.set_num_threads(threads)
    torch._dynamo.config.recompile_limit = 32
    works, results, first_calls = {}, [], []
    for name in contenders:
        works[name] = ROWS[row].work(COMPILERS[name])
        start = _cpu_seconds()
        with torch._inductor.config.patch(freezing=name == "Inductor, frozen"):
            results.append(works[name]())
            first_calls.append(_cpu_seconds() - start)
            works[name]()  # Sizes that have changed are compiled again.
        torch.testing.assert_close(
            results[-1], results[0], rtol=2e-3, atol=2e-3, msg=functools.partial("{}: {}".format, name)
        )
    if contenders[1] == "aot_eager":
        return {"cold": first_calls[1]}
    if "Inductor" in works and not torch._inductor.metrics.generated_cpp_vec_kernel_count:
        raise RuntimeError("Inductor made no vectorised kernel, so it would be no fair rival")
    times = time_in_turns(works)
    return {
        **times,
        "cold": first_calls[1],
        "memory": _peak_bytes(works["eltjit"]) / _peak_bytes(works["eager"]),
    }
