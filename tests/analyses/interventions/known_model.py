"""A tiny decoder that uses one feature of a letter, and only holds another."""

import numpy as np
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from tests.tiny import save_tiny_decoder

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"))
USED, UNUSED = np.arange(len(LETTERS)) % 2, np.arange(len(LETTERS)) // 2 % 2
ANSWERS = {0: ".", 1: "!"}
TEXTS = [f"x {letter}" for letter in LETTERS]


@torch.no_grad()
def build(tokenizer):
    """Each letter's embedding holds two features. The head reads only the first."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=257, num_hidden_layers=2, **sizes)).eval()
    table = model.get_input_embeddings().weight.normal_(0, 0.1)
    features = torch.tensor(np.c_[USED, UNUSED] * 2.0 - 1).float()
    table[tokenizer.convert_tokens_to_ids(LETTERS.tolist()), :2] += features
    head = model.lm_head.weight.normal_(0, 0.05)
    head[:, :2] = 0
    head[tokenizer.convert_tokens_to_ids([".", "!"]), 0] = torch.tensor([-0.5, 0.5])
    return model


def save(folder):
    build(AutoTokenizer.from_pretrained(save_tiny_decoder(folder))).save_pretrained(folder)
