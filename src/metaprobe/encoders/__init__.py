"""Hugging Face models and ELMo behind one interface, and the pooling of their states."""
