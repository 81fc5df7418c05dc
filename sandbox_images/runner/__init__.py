"""The program that is PID 1 in every sandbox. Standard library only; imported there as `runner`."""

WORKSPACE = "/workspace"
