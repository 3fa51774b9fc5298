"""Each site, read and edited, against hooks on the modules that the architectures name."""

import pytest
import torch
import transformers

from metaprobe import InputError
from metaprobe.encoders.checkpoint import load_checkpoint
from metaprobe.encoders.runner import Runner
from metaprobe.encoders.sites import Site
from metaprobe.encoders.spec import ModelSpec
from tests.tiny import save_tiny_chat_model

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3, "vocab_size": 50}
GROUPED = {"intermediate_size": 16, "num_key_value_heads": 1, "head_dim": 4}
# The class and its options, then block 1 and, within it, the attention's projection, and the two
# modules whose outputs are added to the stream.
KINDS = {
    "gpt2": ("GPT2LMHeadModel", {}, "transformer.h.1", "attn.c_proj", "attn", "mlp"),
    "llama": (
        *("LlamaForCausalLM", GROUPED, "model.layers.1"),
        *("self_attn.o_proj", "self_attn", "mlp"),
    ),
    "gemma2": (
        *("Gemma2ForCausalLM", GROUPED, "model.layers.1"),
        *("self_attn.o_proj", "post_attention_layernorm", "post_feedforward_layernorm"),
    ),
    "parallel": (
        *("GPTNeoXForCausalLM", {"intermediate_size": 32}, "gpt_neox.layers.1"),
        *("attention.dense", "attention", "mlp"),
    ),
    "bert": (
        *("BertForMaskedLM", {"intermediate_size": 32}, "bert.encoder.layer.1"),
        *("attention.output.dense", "attention.output.dense", "output.dense"),
    ),
}
TRIAL = {"input_ids": torch.tensor([[7, 8, 9]])}
INPUTS = {"input_ids": torch.tensor([[3, 4, 5, 6, 7], [9, 8, 7, 6, 5]])}


def build(name, **options):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    return kind(kind.config_class(**SIZES | options)).eval()


def first(value):
    return value[0] if isinstance(value, tuple) else value


def hooks_of(model):
    return sum(len(own._forward_hooks) + len(own._forward_pre_hooks) for own in model.modules())


@pytest.mark.parametrize("site", ["residual", "attention", "mlp", "heads"])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_a_site_is_what_a_plain_hook_reads_and_edits(kind, site):
    name, options, block, *parts = KINDS[kind]
    model, seen = build(name, **options), []
    path = dict(zip(("heads", "attention", "mlp"), parts, strict=True)).get(site)
    module = model.get_submodule(f"{block}.{path}" if path else block)

    def reverse(values):
        seen.append(states := first(values))
        return (states.flip(-1), *values[1:]) if isinstance(values, tuple) else states.flip(-1)

    plain = model(**INPUTS).logits
    if site in ("residual", "heads"):
        hook = module.register_forward_pre_hook(lambda _, arguments: reverse(arguments))
    else:
        hook = module.register_forward_hook(lambda _, __, output: reverse(output))
    with hook:
        expected = model(**INPUTS).logits

    runner = Runner(model, TRIAL)
    (found,) = runner.read(INPUTS, [Site(site, 1)])
    assert torch.equal(found.flatten(2), seen[0]) and found.ndim == (4 if site == "heads" else 3)
    with runner.editing({Site(site, 1): lambda states: states.flip(list(range(2, states.ndim)))}):
        assert torch.equal(model(**INPUTS).logits, expected) and not torch.equal(expected, plain)
    assert torch.equal(model(**INPUTS).logits, plain)


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_the_last_layer_is_read_and_edited_like_the_others(kind):
    model = build(KINDS[kind][0], **KINDS[kind][1])
    runner, last = Runner(model, TRIAL), Site("residual", 3)
    expected = model(**INPUTS, output_hidden_states=True).hidden_states
    found = runner.read(INPUTS, [Site("residual", layer) for layer in range(4)])
    assert all(map(torch.equal, found, expected))
    with runner.editing({last: torch.zeros_like}):
        assert not runner.read(INPUTS, [last])[0].any()
        logits = model(**INPUTS).logits
    assert (logits == logits[0, 0]).all()


def test_no_hook_is_left_after_an_error():
    model = build("GPT2LMHeadModel")
    runner, before = Runner(model, TRIAL), hooks_of(model)
    with pytest.raises(ZeroDivisionError), runner.editing({Site("mlp", 0): lambda _: 1 / 0}):
        runner.read(INPUTS, [Site("residual", 2)])
    assert hooks_of(model) == before


def test_a_users_own_hook_is_part_of_the_model():
    model, sites = build("LlamaForCausalLM", **GROUPED), [Site("residual", 2)]
    (plain,) = Runner(model, TRIAL).read(INPUTS, sites)
    model.model.layers[1].register_forward_hook(lambda _, __, output: output + 1)
    assert torch.equal(Runner(model, TRIAL).read(INPUTS, sites)[0], plain + 1)


def test_a_model_that_shares_one_block_can_be_read_and_says_what_it_lacks():
    model = build("AlbertModel", intermediate_size=32)
    runner, expected = Runner(model, TRIAL), model(**INPUTS, output_hidden_states=True)
    assert torch.equal(runner.read(INPUTS, [Site("residual", 1)])[0], expected.hidden_states[1])
    with pytest.raises(InputError, match="AlbertModel holds the site 'heads' of layer 1"):
        runner.read(INPUTS, [Site("heads", 1)])


def test_a_state_space_model_has_no_attention():
    with pytest.raises(InputError, match="holds the site 'attention'"):
        Runner(build("MambaModel"), TRIAL).read(INPUTS, [Site("attention", 1)])


def test_a_checkpoint_can_keep_its_head(tmp_path):
    spec = ModelSpec(source=str(save_tiny_chat_model(tmp_path)))
    _, model = load_checkpoint(spec, [torch.device("cpu")], None, with_head=True)
    expected = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert torch.equal(Runner(model, TRIAL).model(**INPUTS).logits, expected(**INPUTS).logits)
