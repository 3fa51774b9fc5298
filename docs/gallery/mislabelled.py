import pandas as pd

from metaprobe import DirectProbe, embed, suspect_labels

data = pd.read_csv("data/requests.tsv", sep="\t")  # `metaprobe init .` writes this file
data.loc[[12, 25], "label"] = ["fault", "account"]  # two wrong labels, for the audit to find
X = embed(data.text, "sentence-transformers/all-MiniLM-L6-v2")

suspects = suspect_labels(X, data.label).join(data.text).nlargest(5, "score")
print(suspects.round(2).to_string())

# The examples that set the margin between two labels are ringed in the picture.
probe = DirectProbe().fit(X, data.label)
support = probe.support("account", "fault").join(data.text, on="row").nlargest(4, "weight")
print(support.round(2).to_string())
probe.plot("account", "fault").savefig("mislabelled.png")
