"""Polynomial chaos expansions."""
