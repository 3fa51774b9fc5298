# Does GPT-2 represent where a place is, beyond what the spelling of its name gives away?
study: places

tasks:
  places: { max_train: 5000, max_test: 1500 } # of 31,668 and 7917, with latitude and longitude

models:
  gpt2: { sentence_pooling: mean }

settings:
  - { tasks: [places], models: [gpt2], layers: [0, 3, 6, 9, 12], analyses: [controls] }
