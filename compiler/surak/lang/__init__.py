"""What a kernel's author names: scalar types, arrays, ids, intrinsics and helpers."""
