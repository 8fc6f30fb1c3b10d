"""Runs to a predictor that knows its own error."""
