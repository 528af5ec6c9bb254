# English web text, by the DCLM-baseline recipe (Li and others, 2024): light rules, then the classifier's top tenth.
#   curate run dclm --input crawl/ --out corpora/dclm
#
# The classifier is a fastText model of over 2 GB. To use another: --set classify.model=FILE --set classify.label=NAME
#
# Departures from the published recipe:
# - No block list is shipped. Give one with --set url_filter.domains=FILE; a run without one says so.
# - CLD2, not fastText (language.model: lid.176). IP addresses are masked by `pii`, not deleted.
# - The Gopher rules count as FineWeb's do, apart from punctuation in the alphabetic rule.
# - Repeated lines are found exactly and over the whole corpus, not by a Bloom filter of 13-grams in each shard.
#   MinHash takes the near-copies that the filter would.
steps:
  - url_filter
  - extract: {engine: resiliparse}
  - fix_text: {remove_urls: true, max_newlines: 2}
  - language: {keep: [en]}
  - gopher_quality: {alphabetic_rule: paper}
  - gopher_repetition
  - dclm_lines
  - minhash
  - line_dedup: {min_characters: 75, max_removed: 0.8}   # about 13 words
  - classify:
      model: mlfoundations/fasttext-oh-eli5
      label: hq
      column: dclm
      min_score: 0.018112                          # or null, with top_fraction: 10%
  - pii
  - split: {validation: 0.01}
  - tokenize: {tokenizer: openai-community/gpt2}
