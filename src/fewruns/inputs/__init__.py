"""Distributions, their joint, designs and quadrature rules."""
