# For text that is already clean: hold out a validation split and write tokens. Nothing is filtered.
#   curate run tokenize --input texts/ --out corpora/texts
steps:
  - split: {validation: 0.01}
  - tokenize: {tokenizer: openai-community/gpt2}   # or a file, another corpus, or {train: {vocab_size: 8192}}
