# English web text, by the FineWeb recipe (Penedo and others, 2024). Takes WARC files, HTML, or text.
#   curate run fineweb --input crawl/ --out corpora/web
#
# Departures from the published recipe:
# - No block list is shipped. Give one with --set url_filter.domains=FILE; a run without one says so.
# - Our extractor, not trafilatura (extract.engine), and CLD2, not fastText (language.model: lid.176).
# - Exact copies go before MinHash. MinHash checks each pair, keeps the first read, and tells numbers apart.
# - PII gets fixed placeholders, and secret keys are masked too.
steps:
  - url_filter
  - extract                                        # text passes through
  - language: {keep: [en]}
  - gopher_repetition
  - gopher_quality
  - c4
  - fineweb_quality
  - exact_dedup
  - minhash
  - pii
  - split: {validation: 0.01}
  - tokenize: {tokenizer: openai-community/gpt2}
