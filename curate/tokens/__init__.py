"""Tokenizers: finding one, encoding with it, and training a new one."""
