# Source code, from a folder of files or from rows with `text` and `path`.
#   curate run code --input repositories/ --out corpora/code
#
# After the basic filters of Codex and The Stack. Departures from those: there is no licence filter and no rule for
# each programming language, and PII is found by patterns, not by a model.
steps:
  - length                                         # drops empty files
  - code_quality                                   # minified, generated and vendored files, and tables of numbers
  - exact_dedup
  - minhash
  - pii                                            # addresses and secret keys
  - split: {validation: 0.01}
  - tokenize: {tokenizer: openai-community/gpt2}   # to mix with other corpora, give them all the same one
