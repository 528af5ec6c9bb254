"""Main text from web pages. `pages` is the entry point."""
