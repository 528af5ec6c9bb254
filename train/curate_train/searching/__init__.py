"""Searching for weights: sample them, fit mixing laws, propose, and check the proposal."""
