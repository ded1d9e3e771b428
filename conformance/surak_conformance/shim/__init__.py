"""Running our text for a GPU language on the host: g++ compiles it against a C++ shim.

It is not the vendor's compiler, and shows nothing of what a GPU does with the text.
"""
