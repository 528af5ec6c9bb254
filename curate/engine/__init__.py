"""Builds a corpus: cuts the input into units, runs the steps over them in passes, and commits the result.

docs/architecture.md walks through it.
"""
