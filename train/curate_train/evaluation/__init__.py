"""Held-out sets, and how well a model predicts them."""
