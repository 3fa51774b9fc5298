"""A table's sites and heads: as columns for a reader, or within `model` and `layer` for analysis.

The analyses compare models and layers. They treat a site as a model, such as "gpt2+mlp", and a head
as a layer with its `head_number`. A stored or shown table has the columns `site` and `head`.
"""

import pandas as pd

from metaprobe.foundation.settings import at_site, head_number, layer_and_head, site_of

_PREFIXES = ("", "other_")


def has_heads(layers: pd.Series) -> bool:
    return layer_and_head(int(layers.max()))[1] is not None if layers.count() else False


def for_readers(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for model, site in ((f"{prefix}model", f"{prefix}site") for prefix in _PREFIXES):
        sites = table[model].map(site_of, "ignore") if model in table else pd.Series()
        if site not in table and set(sites.dropna()) - {"residual"}:
            table.insert(table.columns.tolist().index(model) + 1, site, sites)
            table[model] = [
                own.replace(f"+{kind}", "") for own, kind in zip(table[model], sites, strict=True)
            ]
    for layer, head in ((f"{prefix}layer", f"{prefix}head") for prefix in _PREFIXES):
        if layer in table and table[layer].dtype.kind == "i" and has_heads(table[layer]):
            pairs = [(None, None) if pd.isna(own) else layer_and_head(own) for own in table[layer]]
            layers, heads = zip(*pairs, strict=True)
            table[layer] = pd.array(layers, table[layer].dtype)
            table.insert(table.columns.tolist().index(layer) + 1, head, pd.array(heads, "Int64"))
    return table


def for_analysis(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for prefix in _PREFIXES:
        model, site, layer, head = (prefix + name for name in ("model", "site", "layer", "head"))
        if site in table and model in table:
            table[model] = list(map(at_site, table[model], table.pop(site)))
        if head in table and layer in table:
            pairs = zip(table[layer], table.pop(head), strict=True)
            numbers = [own if pd.isna(place) else head_number(own, place) for own, place in pairs]
            table[layer] = pd.array(numbers, table[layer].dtype)
    return table
