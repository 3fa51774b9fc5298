"""The attention, the MLP and the heads of every architecture, against plain hooks."""

import re
from collections import Counter
from contextlib import ExitStack, suppress

import numpy as np
import peft
import pytest
import torch
import transformers as tr

from metaprobe import InputError, embed
from metaprobe.encoders.runner import Runner
from metaprobe.encoders.sites import Site
from tests.encoders.test_architectures import KINDS, tiny_model_of
from tests.encoders.test_runner import GROUPED, INPUTS, TRIAL, build, first
from tests.studies import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")

IDS = torch.tensor([[3, 11, 12, 13, 14], [3, 21, 22, 23, 24]])
MULTIPLIERS = ("residual_multiplier", "attention_out_multiplier", "ssm_out_multiplier")
MULTIPLIER = 0.37
# A site must be at a module with a name of its kind. Some are at the dropout or norm that follows.
NAMES = {
    "attention": r"att|mamba|mixer|temporal|fourier|operator|mlstm|conv|layer\.0|norm1|dropout1",
    "mlp": r"mlp|ffn|ff\b|ff_|feed_?forward|moe|mixer|fc2|^output|layer\.1|norm2|^dropout2?$",
    "heads": r"(o|out|c|output)_proj|dense|out_lin|\.o$|\.Wo$|\.output$|attention_out",
}


def awkward(kind):
    """A tiny model whose first token is huge, and whose multipliers are not 1."""
    if (model := tiny_model_of(kind)) is None:
        return None
    for module in model.modules():
        vars(module).update({name: MULTIPLIER for name in MULTIPLIERS if name in vars(module)})
        vars(module).update({"attn_out_multiplier": MULTIPLIER} if kind == "falcon_h1" else {})
    for weight in model.parameters():
        if weight.ndim == 2 and not weight.any():  # a few start with projections that add nothing
            weight.data.normal_(0, 0.02)
    with suppress(Exception):
        model.get_input_embeddings().weight.data[3] *= 1000
    return model


@torch.no_grad()
def plain_hooks(runner, block):
    """Copies of the first input and the output of each of a block's modules, by name."""
    inputs, outputs = {}, {}

    def keep(name, kept, value):
        if isinstance(states := first(value), torch.Tensor) and states.is_floating_point():
            kept[name] = states.clone()

    with ExitStack() as hooks:
        for name, module in block.named_modules():
            before = lambda _, given, named, name=name: keep(  # noqa: E731
                name, inputs, given or named.get("hidden_states")
            )
            after = lambda _, __, output, name=name: keep(name, outputs, output)  # noqa: E731
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(after))
        runner.read(inputs_of(IDS), [Site("residual", runner.depth)])
    return inputs, outputs


def inputs_of(ids):
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def cut(states):
    """As (batch, tokens, width), without any padding that the model adds."""
    return states.reshape(len(IDS), -1, states.shape[-1])[:, : IDS.shape[1]].float()


def is_multiple(found, states, scales):
    if states.numel() % found.shape[-1] or states.shape[-1] != found.shape[-1]:
        return False
    if states.numel() < found.numel() or cut(states).shape != found.shape:
        return False
    scale = (found * cut(states)).sum() / cut(states).square().sum() if scales else 1
    return (found - scale * cut(states)).norm() <= (1e-2 if scales else 0) * found.norm()


def checked_sites(model):
    """The sites that it gives, each of which has been checked."""
    runner, given = Runner(model, inputs_of(IDS[:, :3])), []
    for layer, block in enumerate(runner.blocks):
        found, (inputs, outputs) = {}, plain_hooks(runner, block)
        for kind, names in NAMES.items():
            try:
                states = runner.read(inputs_of(IDS), [Site(kind, layer)])[0]
            except InputError as error:
                assert repr(kind) in str(error) or "heads" in str(error)
                continue
            found[kind] = states.flatten(2).float()
            hooked = inputs if kind == "heads" else outputs
            named = (states for name, states in hooked.items() if re.search(names, name))
            assert any(is_multiple(found[kind], s, kind != "heads") for s in named), (kind, layer)
        if model.dtype == torch.float32 and {"attention", "mlp"} <= found.keys():
            assert add_up(found, inputs, outputs), layer
        given += [(kind, layer) for kind in found]
    return given, len(runner.blocks)


def add_up(found, inputs, outputs):
    """Each term is what the stream gains, whether it is normalised before or after the sum."""
    shape = found["mlp"].shape
    seen = [s for s in (*inputs.values(), *outputs.values()) if s.shape[-1:] == shape[-1:]]
    seen = [cut(s) for s in seen if s.numel() >= shape.numel() and cut(s).shape == shape]

    def is_added(term):
        """A later state is an earlier one plus the term, at the tokens that are not huge."""
        for earlier in seen:
            for later in seen:
                both = torch.stack([earlier[:, 1:].ravel(), later[:, 1:].ravel()], 1).double()
                wanted = term[:, 1:].ravel().double()
                weights = torch.linalg.lstsq(both, wanted[:, None]).solution[:, 0]
                is_exact = (both @ weights - wanted).norm() < 1e-2 * wanted.norm()
                if is_exact and abs(weights[1] - 1) < 1e-3 and weights[0] < -0.1:
                    return True
        return False

    return is_added(found["mlp"]) or is_added(found["attention"] + found["mlp"])


def outcome(kind):
    if (model := awkward(kind)) is None:
        return None
    try:
        Runner(model, inputs_of(IDS[:, :3])).read(inputs_of(IDS), [Site("residual", 1)])
    except Exception:  # the other sweep checks that these are refused
        return None
    try:
        given, blocks = checked_sites(model)
        with suppress(RuntimeError):  # a few have no kernels for bfloat16
            assert checked_sites(model.bfloat16())[0] == given
    except AssertionError as error:
        raise AssertionError(f"{kind}: {error}") from error
    return "none" if not given else "every" if len(given) == 3 * blocks else "some"


@pytest.mark.slow
def test_every_site_of_every_architecture_is_right_or_refused():
    counts = Counter(map(outcome, KINDS))
    manual = " ".join((ROOT / "docs/models.md").read_text().split())
    stated = "{every} give every site in every block, {some} give some, and {none} give only"
    assert stated.format(**counts) in manual


@pytest.mark.parametrize("kind", ["falcon", "granite", "opt", "llama4_text", "falcon_h1"])
def test_sums_in_place_multipliers_and_flat_states_give_every_site(kind):
    assert outcome(kind) == "every"
    runner = Runner(awkward(kind), inputs_of(IDS))
    before, mlp = runner.read(inputs_of(IDS), [Site("residual", 2), Site("mlp", 1)])
    with runner.editing({Site("mlp", 1): torch.zeros_like}):
        after = runner.read(inputs_of(IDS), [Site("residual", 2)])[0]
    torch.testing.assert_close((before - after)[:, 1:], mlp[:, 1:], atol=1e-5, rtol=1e-3)


def test_a_layer_without_heads_is_refused_and_the_others_are_named():
    runner = Runner(tiny_model_of("recurrent_gemma"), inputs_of(IDS))
    with pytest.raises(InputError, match=r"'heads' of layer 0. The layers that have it are \[2\]"):
        runner.read(inputs_of(IDS), [Site("heads", 0)])


class Packed(torch.nn.Module):
    """A layer with no `weight`, whose product torch does not see, as with GPTQ and AWQ."""

    def __init__(self, linear):
        super().__init__()
        self.packed = linear.weight.detach().numpy().T

    def forward(self, states):
        return torch.from_numpy(states.numpy() @ self.packed)


@pytest.mark.parametrize("change", ["adapter", "packed"])
@torch.no_grad()
def test_adapted_and_quantised_layers_give_their_whole_output(change):
    model = build("LlamaForCausalLM", **GROUPED)
    block, seen = model.model.layers[1], {}
    if change == "adapter":
        options = {"r": 4, "target_modules": "all-linear", "init_lora_weights": False}
        peft.get_peft_model(model.bfloat16(), peft.LoraConfig(**options)).eval()
    else:
        block.self_attn.o_proj = Packed(block.self_attn.o_proj)
        block.mlp.down_proj = Packed(block.mlp.down_proj)
    block.mlp.register_forward_hook(lambda *call: seen.update(mlp=call[2]))
    block.self_attn.register_forward_hook(lambda *call: seen.update(attention=call[2][0]))
    block.self_attn.o_proj.register_forward_pre_hook(lambda _, given: seen.update(heads=given[0]))
    runner = Runner(model, TRIAL)
    found = {kind: runner.read(INPUTS, [Site(kind, 1)])[0].flatten(2) for kind in NAMES}
    model(**INPUTS)
    assert all(torch.equal(found[kind], seen[kind]) for kind in NAMES)
    with runner.editing({Site("heads", 1): torch.zeros_like}):
        assert not runner.read(INPUTS, [Site("attention", 1)])[0].any()


def test_a_model_that_is_partly_on_disk_runs(tmp_path, tiny_chat_model):
    places = {"model.embed_tokens": "disk", "model.layers.1": "disk", "lm_head": "disk"}
    places |= dict.fromkeys(["model.norm", "model.rotary_emb"], "cpu")
    places |= {f"model.layers.{layer}": "cpu" for layer in (0, 2, 3)}
    options = {"device_map": places, "offload_folder": tmp_path}
    model = tr.AutoModelForCausalLM.from_pretrained(tiny_chat_model, **options)
    tokenizer = tr.AutoTokenizer.from_pretrained(tiny_chat_model)
    found = embed(["a cat"], model, tokenizer=tokenizer, site="mlp", layer="all")
    expected = embed(["a cat"], tiny_chat_model, site="mlp", layer="all")
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_real_models_give_every_site_in_every_precision(name):
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        runner = Runner(tr.AutoModel.from_pretrained(name, dtype=dtype), inputs_of(IDS[:1, :3]))
        sites = [Site(kind, k) for k in range(runner.depth) for kind in ("residual", *NAMES)]
        found = dict(zip(sites, runner.read(inputs_of(IDS[:1]), sites), strict=True))
        for layer in range(runner.depth - 1):
            terms = [found[Site(kind, layer)].float() for kind in ("residual", "attention", "mlp")]
            error = (sum(terms) - found[Site("residual", layer + 1)]).norm(dim=2)
            assert (error <= 2 * torch.finfo(dtype).eps * sum(t.norm(dim=2) for t in terms)).all()
            assert found[Site("heads", layer)].shape[2] == runner.n_heads
