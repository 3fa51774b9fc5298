# Does a chat model represent whether a statement is true, and does that survive negation?
study: truth

tasks:
  truth: # statements about cities, split by city. It is also tested on three other sets
    template: "True or false? {text}"
    chat: true

settings:
  - tasks: [truth]
    models: [smollm2-instruct] # HuggingFaceTB/SmolLM2-135M-Instruct
    layers: [4, 8, 12, 16, 20, 24, 30]
    analyses: [controls]
