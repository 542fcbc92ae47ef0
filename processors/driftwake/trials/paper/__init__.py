"""Repeats the experiments of a paper, and tests its claims.

Sidhu, Bindal, Chugh and Bhatia, "Empirical Support for Weighted Majority" (2017).
"""
