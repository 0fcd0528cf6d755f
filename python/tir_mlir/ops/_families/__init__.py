"""The library. Each file is a family, and its docstring heads that in the reference."""
