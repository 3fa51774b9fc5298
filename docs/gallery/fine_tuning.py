from itertools import product

from metaprobe import embed, separability

good = "wonderful clever moving funny charming gripping beautiful superb".split()
bad = "dreadful stupid boring clumsy tedious ugly shallow awful".split()
parts = "plot cast ending music script dialogue".split()
cases = list(product(parts, ["is", "is never"], good + bad))
texts = [f"The {part} {verb} {word}." for part, verb, word in cases]
is_praise = [(word in good) == (verb == "is") for _, verb, word in cases]

tuned = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
models = {"base": "distilbert", "fine-tuned": tuned}
# Layer 0 is left out, since every sentence has the same first token there.
X = {name: embed(texts, model, layer="1-6") for name, model in models.items()}
found = separability(X, is_praise)
print(found)
found.plot().savefig("fine_tuning.png")
