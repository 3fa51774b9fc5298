"""Small data and models that the tests make for themselves."""

import string

import numpy as np

from metaprobe.analyses.controls import Options
from metaprobe.analyses.controls.measures import Controls
from metaprobe.analyses.controls.protocol import Protocol
from metaprobe.analyses.controls.summary import summarise
from metaprobe.analyses.controls.targets.base import Detection
from metaprobe.analyses.controls.task_controls import TaskControls
from metaprobe.data.dataset import Dataset
from metaprobe.data.preparation import prepare
from metaprobe.foundation.places import Place


def blobs(seed, n=30, width=12, labels=3, spread=4.0):
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(labels), n)
    centres = spread * np.linalg.qr(random.normal(size=(max(width, labels),) * 2))[0]
    return centres[codes, :width] + random.normal(size=(len(codes), width)), codes


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def split(examples, n_train, unit):
    """A dataset whose first examples are for training, and the rest for testing."""
    rows = np.arange(len(examples))
    return Dataset.from_examples(unit, examples).select(train=rows[:n_train], test=rows[n_train:])


def save_tiny_model(folder, seed=0, dtype=None):
    """A two-layer BERT with random weights and a vocabulary of letters."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters]
    tokens += [f"##{character}" for character in characters]
    BertTokenizer({token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        initializer_range=0.2,
    )
    BertModel(config).to(dtype or torch.float32).save_pretrained(folder)
    return folder


def save_tiny_decoder(folder):
    """A two-layer GPT-2 with random weights, whose tokens are single bytes."""
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import GPT2Config, GPT2Model, GPT2Tokenizer

    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    GPT2Tokenizer({token: i for i, token in enumerate(tokens)}, []).save_pretrained(folder)
    torch.manual_seed(0)
    GPT2Model(GPT2Config(vocab_size=257, n_embd=16, n_layer=2, n_head=2)).save_pretrained(folder)
    return folder


def rename_weights(folder, rename):
    """Rewrite a saved model's weights under new names. A name of None leaves that weight out."""
    from safetensors.torch import load_file, save_file

    path = folder / "model.safetensors"
    weights = {rename(name): weight.clone() for name, weight in load_file(path).items()}
    weights.pop(None, None)
    save_file(weights, path, {"format": "pt"})
    return folder


def save_sentence_model(folder, pooling="mean", dense=8, **options):
    """The tiny model as sentence-transformers saves it, with a dense layer and normalisation."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    steps = [modules.Transformer(str(save_tiny_model(folder)))]
    steps.append(modules.Pooling(32, pooling, options.pop("include_prompt", True)))
    if dense:
        steps += [modules.Dense(steps[-1].get_embedding_dimension(), dense), modules.Normalize()]
    SentenceTransformer(modules=steps, **options).save(str(folder), create_model_card=False)
    return folder


CHAT = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


def save_tiny_chat_model(folder, chat=CHAT, dtype=None, **options):
    """A four-layer Llama with random weights, single bytes as tokens, and a start token."""
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import GPT2Tokenizer, LlamaConfig, LlamaForCausalLM

    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    tokenizer = GPT2Tokenizer(vocabulary, [], add_bos_token=True, chat_template=chat)
    tokenizer.add_tokens(["<|turn|>", "<|end|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2} | options
    config = LlamaConfig(vocab_size=259, num_hidden_layers=4, initializer_range=0.2, **sizes)
    LlamaForCausalLM(config).to(dtype or torch.float32).save_pretrained(folder)
    return folder


def measured(dataset, vectors, untrained=None, selectivity=False, description_length=False):
    """The row of each probe and control, by its method."""
    options = Options(seeds=1, selectivity=selectivity, description_length=description_length)
    protocol = Protocol(prepare(dataset), options, 0, "cpu")
    found = Controls(protocol, TaskControls.fit(protocol)).measure(vectors, untrained)
    summary = summarise({Place("m", layer=0): found}, "classes", Detection(0.01))
    return summary.table.set_index("method").to_dict("index")
