# Through which heads does GPT-2 find an indirect object, and where does it recall a capital?
study: circuits

settings:
  - tasks: [indirect-object, indirect-object-names, capitals] # model-written pairs of texts
    models: [gpt2]
    layers: all
    sites: [residual, heads]
    analyses: [patching]

patching:
  together: [[9, 6], [9, 9], [10, 0]] # the name movers of Wang and others (2023)
