# SmolLM3's pretraining mixture: 11.1T tokens in three stages. `curate plan smollm3` needs no data.
#
# The batch, the steps and the weights are those that Hugging Face published. Every source's size is a rough estimate,
# unchecked against the data, so the epochs are too; and sizes cannot show that finemath-4plus lies within finemath, or
# stack-edu within stack-v2. To train on this mixture, give each source a `path`.
sequence_length: 4096
batch_tokens: 2359296
max_epochs: 8    # by these sizes, the run reads its best maths and code up to seven times

sources:
  fineweb-edu:                   {tokens: 1.3T, estimate: true}
  dclm:                          {tokens: 3.8T, estimate: true}
  pes2o:                         {tokens: 60B, estimate: true}
  wiki:                          {tokens: 5B, estimate: true}
  stackexchange:                 {tokens: 20B, estimate: true}
  fw2-fra:                       {tokens: 350B, estimate: true}
  fw2-spa:                       {tokens: 400B, estimate: true}
  fw2-deu:                       {tokens: 450B, estimate: true}
  fw2-ita:                       {tokens: 250B, estimate: true}
  fw2-por:                       {tokens: 200B, estimate: true}
  fw2-cmn:                       {tokens: 500B, estimate: true}
  fw2-rus:                       {tokens: 1T, estimate: true}
  fw2-fas:                       {tokens: 60B, estimate: true}
  fw2-jpn:                       {tokens: 400B, estimate: true}
  fw2-kor:                       {tokens: 60B, estimate: true}
  fw2-hin:                       {tokens: 20B, estimate: true}
  fw2-tha:                       {tokens: 40B, estimate: true}
  fw2-vie:                       {tokens: 70B, estimate: true}
  fw2-ell:                       {tokens: 50B, estimate: true}
  infiwebmath:                   {tokens: 20B, estimate: true}
  finemath:                      {tokens: 34B, estimate: true}
  stack-v2-Python:               {tokens: 50B, estimate: true}
  stack-v2-Java:                 {tokens: 120B, estimate: true}
  stack-v2-JavaScript:           {tokens: 45B, estimate: true}
  stack-v2-C:                    {tokens: 40B, estimate: true}
  stack-v2-Cpp:                  {tokens: 70B, estimate: true}
  stack-v2-C-Sharp:              {tokens: 60B, estimate: true}
  stack-v2-PHP:                  {tokens: 45B, estimate: true}
  stack-v2-TypeScript:           {tokens: 12B, estimate: true}
  stack-v2-Swift:                {tokens: 6B, estimate: true}
  stack-v2-SQL:                  {tokens: 14B, estimate: true}
  stack-v2-Ruby:                 {tokens: 6B, estimate: true}
  stack-v2-Markdown:             {tokens: 80B, estimate: true}
  stack-v2-HTML:                 {tokens: 50B, estimate: true}
  stack-v2-Rust:                 {tokens: 4B, estimate: true}
  stack-v2-Go:                   {tokens: 6B, estimate: true}
  stack-v2-Shell:                {tokens: 4B, estimate: true}
  pull-requests:                 {tokens: 20B, estimate: true}
  kaggle:                        {tokens: 2B, estimate: true}
  jupyter-scripts:               {tokens: 16B, estimate: true}
  github-issues:                 {tokens: 11B, estimate: true}
  infiwebmath-4plus:             {tokens: 8.5B, estimate: true}
  finemath-4plus:                {tokens: 10B, estimate: true}
  megamath-web-pro:              {tokens: 15B, estimate: true}
  megamath-qa-qwen:              {tokens: 7B, estimate: true}
  megamath-text-code-block:      {tokens: 50B, estimate: true}
  stack-edu-Python:              {tokens: 22B, estimate: true}
  stack-edu-Java:                {tokens: 42B, estimate: true}
  stack-edu-JavaScript:          {tokens: 11B, estimate: true}
  stack-edu-C:                   {tokens: 11B, estimate: true}
  stack-edu-Cpp:                 {tokens: 16B, estimate: true}
  stack-edu-C-Sharp:             {tokens: 9B, estimate: true}
  stack-edu-PHP:                 {tokens: 9B, estimate: true}
  stack-edu-SQL:                 {tokens: 10B, estimate: true}
  stack-edu-Markdown:            {tokens: 14B, estimate: true}
  multilingual_wiki:             {tokens: 10B, estimate: true}
  cosmopedia2:                   {tokens: 28B, estimate: true}
  stack-edu-TypeScript:          {tokens: 3B, estimate: true}
  stack-edu-Swift:               {tokens: 2B, estimate: true}
  stack-edu-Ruby:                {tokens: 1.6B, estimate: true}
  stack-edu-HTML:                {tokens: 10B, estimate: true}
  stack-edu-Rust:                {tokens: 1.8B, estimate: true}
  stack-edu-Go:                  {tokens: 1.8B, estimate: true}
  stack-edu-Shell:               {tokens: 3B, estimate: true}
  openmathinstruct-2:            {tokens: 5B, estimate: true}
  openmathreasoning-4k:          {tokens: 2B, estimate: true}
  open-codereasoning-4k:         {tokens: 500M, estimate: true}
  natural_reasoning:             {tokens: 1B, estimate: true}
  tiny-gsm-mind-problem-solving: {tokens: 3B, estimate: true}
  tiny-gsm-mind-2students:       {tokens: 3B, estimate: true}
  dolmino_math_synth_gsm_gsm8k:  {tokens: 100M, estimate: true}
  dolmino_math_synth_basic:      {tokens: 50M, estimate: true}

# Weights are percentages as published, which do not sum to exactly 100.
stages:
  - name: stable
    tokens: 8_139_571_200_000    # 3,450,000 steps
    weights:
      fineweb-edu: 33.3
      dclm: 37
      pes2o: 2
      wiki: 0.1
      stackexchange: 0.4
      fw2-fra: 1.6
      fw2-spa: 2
      fw2-deu: 2.2
      fw2-ita: 1.05
      fw2-por: 1
      fw2-cmn: 1
      fw2-rus: 1
      fw2-fas: 0.3
      fw2-jpn: 0.325
      fw2-kor: 0.325
      fw2-hin: 0.325
      fw2-tha: 0.325
      fw2-vie: 0.325
      fw2-ell: 0.225
      infiwebmath: 1
      finemath: 1.7
      stack-v2-Python: 2.5
      stack-v2-Java: 1.3
      stack-v2-JavaScript: 1.3
      stack-v2-C: 0.7
      stack-v2-Cpp: 1.8
      stack-v2-C-Sharp: 0.6
      stack-v2-PHP: 0.6
      stack-v2-TypeScript: 0.3
      stack-v2-Swift: 0.1
      stack-v2-SQL: 0.4
      stack-v2-Ruby: 0.08
      stack-v2-Markdown: 0.5
      stack-v2-HTML: 0.6
      stack-v2-Rust: 0.08
      stack-v2-Go: 0.05
      stack-v2-Shell: 0.07
      pull-requests: 0.6
      kaggle: 0.05
      jupyter-scripts: 0.55
      github-issues: 0.32
  - name: enriched
    tokens: 1_764_753_408_000    # 748,000 steps
    weights:
      fineweb-edu: 30
      dclm: 33
      pes2o: 1.6
      wiki: 0.1
      stackexchange: 0.2
      fw2-fra: 1.6
      fw2-spa: 2
      fw2-deu: 2.32
      fw2-ita: 1.05
      fw2-por: 1
      fw2-cmn: 1
      fw2-rus: 1
      fw2-fas: 0.2
      fw2-jpn: 0.325
      fw2-kor: 0.325
      fw2-hin: 0.325
      fw2-tha: 0.325
      fw2-vie: 0.005
      fw2-ell: 0.225
      infiwebmath: 1
      finemath: 1
      stack-v2-TypeScript: 0.3
      stack-v2-Swift: 0.1
      stack-v2-Ruby: 0.02
      stack-v2-HTML: 0.614
      stack-v2-Rust: 0.08
      stack-v2-Go: 0.05
      stack-v2-Shell: 0.01
      pull-requests: 1.14
      kaggle: 0.05
      jupyter-scripts: 1
      github-issues: 0.4
      infiwebmath-4plus: 1
      finemath-4plus: 2
      megamath-web-pro: 2
      megamath-qa-qwen: 0.08
      megamath-text-code-block: 2
      stack-edu-Python: 2.5
      stack-edu-Java: 1.725
      stack-edu-JavaScript: 1.625
      stack-edu-C: 0.7
      stack-edu-Cpp: 1.8
      stack-edu-C-Sharp: 0.6
      stack-edu-PHP: 0.4
      stack-edu-SQL: 0.6
      stack-edu-Markdown: 0.611
  - name: decay
    tokens: 1_231_552_512_000    # 522,000 steps, over which the learning rate falls to zero
    weights:
      fineweb-edu: 20
      dclm: 30
      pes2o: 0.2
      wiki: 0.02
      stackexchange: 0.1
      fw2-fra: 1.8
      fw2-spa: 2.2
      fw2-deu: 2.3
      fw2-ita: 1.25
      fw2-por: 0.45
      fw2-cmn: 1
      fw2-rus: 1
      fw2-fas: 0.9
      fw2-jpn: 0.32
      fw2-kor: 0.32
      fw2-hin: 0.32
      fw2-tha: 0.32
      fw2-vie: 0.005
      fw2-ell: 0.22
      infiwebmath: 0.2
      finemath: 0.2
      pull-requests: 0.5
      kaggle: 0.06
      jupyter-scripts: 1.2
      github-issues: 0.4
      infiwebmath-4plus: 2
      finemath-4plus: 2.5
      megamath-web-pro: 1.4
      megamath-qa-qwen: 0.2
      megamath-text-code-block: 5
      stack-edu-Python: 7
      stack-edu-Java: 1.8
      stack-edu-JavaScript: 1.8
      stack-edu-C: 0.8
      stack-edu-Cpp: 4.4
      stack-edu-C-Sharp: 0.6
      stack-edu-PHP: 0.6
      stack-edu-SQL: 1.3
      stack-edu-Markdown: 0.5
      multilingual_wiki: 0.8
      cosmopedia2: 0.4
      stack-edu-TypeScript: 0.3
      stack-edu-Swift: 0.2
      stack-edu-Ruby: 0.1
      stack-edu-HTML: 1.02
      stack-edu-Rust: 0.1
      stack-edu-Go: 0.05
      stack-edu-Shell: 0.6
      openmathinstruct-2: 0.5
      openmathreasoning-4k: 0.5
      open-codereasoning-4k: 0.05
      natural_reasoning: 0.1
      tiny-gsm-mind-problem-solving: 0.3
      tiny-gsm-mind-2students: 0.3
      dolmino_math_synth_gsm_gsm8k: 0.04
      dolmino_math_synth_basic: 0.02
