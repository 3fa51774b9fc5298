import pandas as pd

from metaprobe import MetaProbe, embed

data = pd.read_csv("data/requests.tsv", sep="\t")  # `metaprobe init .` writes this file
model = "sentence-transformers/all-MiniLM-L6-v2"
probe = MetaProbe(weights="soft").fit(embed(data.text, model), data.label)

new = [
    "I cannot log in to my account.",
    "The kettle leaks from the handle.",
    "The box came late and damaged.",
    "I was charged for an order that never came.",
]
explained = probe.explain(embed(new, model), data.text)
print(*explained.reason, sep="\n\n")

votes = explained.filter(regex="^p:").set_axis(new).set_axis(probe.classes_, axis=1)
axes = votes.plot.barh(stacked=True, xlabel="predicted share of classifiers", figsize=(5, 2.2))
axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
axes.figure.savefig("new_text.png", bbox_inches="tight", dpi=130)
