# Does a chat model represent whether a statement is true, and does that survive negation?
study: truth

# The task `truth` has statements about cities, split by city, and three further test sets.
# The model reads each statement alone. To put it as a question in a chat, add:
# tasks: { truth: { template: "True or false? {text}", chat: true } }
settings:
  - tasks: [truth]
    models: [smollm2-instruct] # HuggingFaceTB/SmolLM2-135M-Instruct
    layers: [4, 8, 12, 16, 20, 24, 30]
    analyses: [controls]
