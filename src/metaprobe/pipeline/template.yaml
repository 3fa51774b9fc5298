# A metaprobe study. Run it with `metaprobe run` in this folder; paths are relative to it.
study: my-study # results go to results/my-study/
seed: 0

tasks:
  requests: # any name
    # CSV, TSV, JSON, Parquet, CoNLL-U, CoNLL, SpERT or ready vectors. This file is a
    # model-written example: put your own in its place.
    train: data/requests.tsv
    # test: data/test.tsv   # without it, test_fraction of the sentences are held out
    test_fraction: 0.25
    unit: sentence # or token, span, span_pair, which need position columns too
    columns: { text: text, label: label } # the names in your file's header
    # Three more roles: text_pair; split, for official splits; and group, for examples that must
    # stay on one side of a split, such as those about one subject.
    # tests: { other: data/other.tsv }   # further test sets, scored by what was fitted once
    # template: "What kind of request is this? {text}"
    # chat: true            # put that to a chat model as a user's message
    # turns: assistant      # of a column `messages` of conversations, pool only the replies

models:
  my-model: # any name. distilbert, bert, roberta-base, gpt2 and others need no entry here
    source: distilbert/distilbert-base-uncased # a Hugging Face id, or a folder
    # revision: main        # a commit pins the weights

# Each block stands for every combination of its tasks, models and layers.
settings:
  - tasks: [requests]
    models: [my-model]
    layers: 1-6 # or all, last, a number, or a list. Layer 0 is the embedding layer
    analyses: [separability, geometry] # scores against chance; clusters and margins
  - tasks: [requests]
    models: [my-model]
    layers: last
    analyses: [metaprobe, controls, audit] # label distributions; probes; suspect labels

ensemble:
  grid: reduced # 21 classifiers. `paper` has 1010, and wants a GPU
  epochs: converged # train each until it fits. The paper's 50 epochs can be far too few

metaprobe:
  weights: soft # predict the classifiers' votes from soft margins, with shipped weights
  # train: true   # also train the ensemble, to check that prediction and learn the paper's weights
  points: 2000 # sampled points to learn those from; the paper has 20000
