"""A Python function or generator as a model."""
