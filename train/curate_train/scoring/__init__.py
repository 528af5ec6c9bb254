"""Ranking mixtures by proxy runs."""
