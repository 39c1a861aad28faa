"""Runs a decorated function on stand-ins, to learn its graph and all that the graph assumes.

`sandbox` gives the function a copy of all that it can reach, so that a trace changes nothing and misses no
read. `numbers` keeps arithmetic on numbers Python's. `trace` has what the two front ends share.
"""
