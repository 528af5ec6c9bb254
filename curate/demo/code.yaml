# Modules of the local Python library, with a small tokenizer trained on them.
#   curate run code.yaml --out corpora/code
input: input/python-library.jsonl
steps:
  - code_quality
  - exact_dedup
  - minhash
  - pii
  - split: {validation: 5%}
  - tokenize: {tokenizer: {train: {vocab_size: 2048}}}
