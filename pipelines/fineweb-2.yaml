# Web text in many languages, by the FineWeb-2 recipe (Penedo and others, 2025). Dedup comes before the rules.
#   curate run fineweb-2 --input crawl/ --out corpora/german --set language.keep=de
#
# Departures from the published recipe:
# - No block list is shipped. Give one with --set url_filter.domains=FILE; a run without one says so.
# - Our extractor, not trafilatura, and CLD2, not GlotLID (language.model: glotlid, a 1.7 GB download).
# - Every language is kept, English too, until you name some.
# - Thresholds and stop words are curate's own for each language. For the published ones, put the `configs` folder
#   of huggingface/fineweb-2 in place of the null below.
# - MinHash checks each pair. Runs of lines that hold only `|` are left in.
# - Rehydration is left to the mixture: upsample a source by `cluster_size`.
steps:
  - url_filter
  - extract
  - language: {keep: null, per_language: &published null}
  - exact_dedup
  - minhash
  - gopher_repetition:
      per_language: *published
      max_duplicate_paragraphs: null
      max_duplicate_paragraph_chars: null
      max_duplicate_line_chars: null
  - fineweb_quality: {per_language: *published, max_short_lines: null, max_repeated_line_chars: 0.1}
  - gopher_quality: {per_language: *published}
  - fix_text
  - pii
  - split: {validation: 0.01}
  - tokenize: {tokenizer: {train: {vocab_size: 32768}}}   # GPT-2's vocabulary suits English alone
