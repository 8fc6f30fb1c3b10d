"""A program as a model."""
