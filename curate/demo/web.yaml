# The FineWeb recipe on the demo's synthetic crawl.
#   curate run web.yaml --out corpora/web
#   curate why corpora/web ID_OR_URL
input: input/synthetic-crawl.warc.gz
steps:
  - url_filter: {domains: blocklist.txt}
  - extract
  - language: {keep: [en]}
  - gopher_repetition
  - gopher_quality: {min_words: 50}       # change it and run again: reading and extraction are reused
  - c4
  - fineweb_quality
  - exact_dedup
  - minhash
  - pii
  - split: {validation: 4%}
  - tokenize: {tokenizer: corpora/code}   # corpora that are mixed share a tokenizer
