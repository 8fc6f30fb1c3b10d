"""Fusion models that use fewruns as any user would. They do not predict a tokamak."""
