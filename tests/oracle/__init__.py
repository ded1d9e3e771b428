"""A second statement of what a kernel means, and random kernels to hold the devices to it.

Nothing here shares code with the compiler. Only `compare` imports it, to launch kernels.

    scalars, edges      what each operation gives; the values most likely to break one
    tree, source        a small kernel AST; the same as Python text
    execute             runs a tree, one thread at a time
    scope, expressions, accesses, statements, generate      seed -> kernel and launch
    layout, compare     padded arrays; a device against `execute`
    shrink, reproducer, campaign                            failing seed -> small runnable file
"""
