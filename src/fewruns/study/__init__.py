"""Inputs, model, stop rule and method, joined; and the analysis of files that exist."""
