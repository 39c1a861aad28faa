"""The graph of array expressions that both front ends build, and the way from it to kernels.

It knows neither NumPy's rules nor PyTorch's: each expression is told its type and its shape.

`expressions` and `views` are the nodes, which `building` and `lookups` make, and `arrays` adds mutation.
`fuser` decides what is stored; `walk` finds what one kernel computes, and `kernels` compiles that. `routine`
writes out the calls that the native module then makes.
"""
