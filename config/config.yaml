# The demo. To continue "the keys near the door", a model must know that the subject is plural.
# Does it know that, and does it use it? The last noun's number, which should not matter, is the
# comparison. The sentences are model-written. README.md in this folder describes every key.
study: demo

tasks:
  digits: { max_train: 200, max_test: 100 }

models:
  distilgpt2: { source: distilbert/distilgpt2 }
  pythia-70m: { source: EleutherAI/pythia-70m }

settings:
  # Where is each number represented, and do the model's answers follow when it is edited?
  - tasks: [demo-subject, demo-other-noun]
    models: [distilgpt2]
    layers: [0, 2, 4, 6]
    analyses: [controls]
  - { tasks: [demo-subject], models: [distilgpt2], layers: [3, 5], analyses: [interventions] }
  - { tasks: [demo-other-noun], models: [distilgpt2], layers: [5], analyses: [interventions] }
  # Does another model do better? Is any sentence mislabelled?
  - { tasks: [demo-subject], models: [pythia-70m], layers: [0, 2, 4, 6], analyses: [controls] }
  - { tasks: [demo-subject], models: [distilgpt2], layers: [4], analyses: [geometry, audit] }
  # On which sentences would classifiers disagree? MetaProbe can learn that from images alone.
  - { group: train, tasks: [digits], analyses: [metaprobe, separability] }
  - { group: test, tasks: [demo-subject], models: [distilgpt2] }

# The rest only makes the demo quick. A real study can leave it out.
controls: { seeds: 1, description_length: false, selectivity: false }
interventions: { controls: 10, max_examples: 60 }
ensemble: { hidden: [[], [128], [128, 128]], activations: [tanh, relu], seeds: 2 }
metaprobe: { points: 500 }
low_data: { tasks: [demo-subject], percents: [10, 25], draws: 5 }
ambiguity:
  domains: [demo-lexical, demo-structural]
  models: [pythia-70m]
  poolings: [mean]
  layers: [3, 6]
  repeats: 1
  random_model: false
