"""A result as terminal tables, JSON, files or plots."""
