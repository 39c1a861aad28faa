"""The front end for PyTorch: the backend of `torch.compile`, and the decorator on tensors.

Both meet ATen operators, which `table` turns into expressions with the entries of `elementwise`, `reductions`
and `views`. `lowering` takes them from AOTAutograd's graphs, and `trace` from a run on fake tensors.
"""
