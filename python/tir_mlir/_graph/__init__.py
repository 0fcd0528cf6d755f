"""Capturing functions of operators, compiling them, and calling what was compiled."""
