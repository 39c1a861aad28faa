"""The front end for PyTorch: the backend of `torch.compile`, and the decorator on tensors.

Both meet ATen operators, which `table` turns into expressions with the entries of `elementwise`,
`reductions`, `views`, `indexing`, `windows` and `products`. `lowering` takes them from AOTAutograd's graphs,
and `trace` from a run on fake tensors. `libraries` has the rules for the heavy work that stays PyTorch's.
"""
