# Short stories for very small models, as in TinyStories (Eldan and Li, 2023).
#   curate run tinystories --input TinyStories-train.txt --out corpora/stories
#
# The published files have broken quotes, empty stories and repeats, some of them across the splits. This recipe
# repairs and removes those, and trains a small vocabulary where the paper trims GPT-Neo's to 10,000 tokens.
steps:
  - fix_text                                       # mojibake such as â€™, line endings, control characters
  - length                                         # drops empty stories
  - exact_dedup
  - split: {validation: 0.01}
  - tokenize: {tokenizer: {train: {vocab_size: 8192}}}   # a byte-level BPE, from the train split alone
