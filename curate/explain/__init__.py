"""Answers questions about a corpus: what happened to a document, to the whole, and between two builds."""
