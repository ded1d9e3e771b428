"""What a whole kernel does, worked out one thread at a time.

`tree` is a kernel and its launch, and `execute.execute` runs one. `expressions` and `statements`
are a thread's steps, `subgroups` what lanes do together, and `memory` the rules on races.
`doubts` follows what a relaxed device may get wrong.
The model has no fences, no recursion and no maths library.
"""
