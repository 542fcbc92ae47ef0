"""Shared by every package: errors, option syntax, output files and JIT compilation."""
