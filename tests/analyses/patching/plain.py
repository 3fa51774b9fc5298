"""Activation patching by one whole pass for each cell, with plain hooks."""

import torch

from tests.encoders.test_runner import KINDS, first


def module_of(model, kind, site, layer):
    _, _, block, *parts = KINDS[kind]
    block = f"{block.rpartition('.')[0]}.{layer}"
    path = dict(zip(("heads", "attention", "mlp"), parts, strict=True)).get(site)
    return model.get_submodule(f"{block}.{path}" if path else block)


def hooked(module, site, edit):
    def replaced(values):
        states = edit(first(values).clone())
        return (states, *values[1:]) if isinstance(values, tuple) else states

    if site in ("residual", "heads"):
        return module.register_forward_pre_hook(lambda _, arguments: replaced(arguments))
    return module.register_forward_hook(lambda _, __, output: replaced(output))


@torch.no_grad()
def log_odds(model, tokenizer, text, right, wrong):
    """`right` and `wrong` are lists."""
    inputs = tokenizer(text, return_tensors="pt")

    def log_probability(answer):
        if "Classification" in type(model).__name__:
            return model(**inputs).logits[0, int(answer)]
        if "Masked" in type(model).__name__:
            logits = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
            return logits[0, tokenizer.convert_tokens_to_ids(answer)]
        ids, n = tokenizer(text + answer, return_tensors="pt").input_ids, inputs.input_ids.shape[1]
        return model(ids).logits[0, n - 1 : -1].log_softmax(1).gather(1, ids[0, n:, None]).sum()

    sums = [torch.stack(list(map(log_probability, side))).logsumexp(0) for side in (right, wrong)]
    return float(sums[0] - sums[1])


@torch.no_grad()
def change(model, tokenizer, kind, site, units, links, source, target, right, wrong):
    """`units` are (layer, head or None), and `links` are (source's token, target's token)."""
    kept, handles = {}, []
    for layer in {layer for layer, _ in units}:
        module = module_of(model, kind, site, layer)
        with hooked(module, site, lambda states, layer=layer: kept.setdefault(layer, states)):
            model(**tokenizer(source, return_tensors="pt"))

    def patcher(layer, head):
        def edit(states):
            width = states.shape[2] // model.config.num_attention_heads
            part = slice(None) if head is None else slice(head * width, (head + 1) * width)
            for taken, given in links:
                states[0, given, part] = kept[layer][0, taken, part]
            return states

        return edit

    before = log_odds(model, tokenizer, target, right, wrong)
    for layer, head in units:
        handles.append(hooked(module_of(model, kind, site, layer), site, patcher(layer, head)))
    after = log_odds(model, tokenizer, target, right, wrong)
    for handle in handles:
        handle.remove()
    return after - before
