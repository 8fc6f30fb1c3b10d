"""The small models of Vohra et al. They use fewruns as any user would."""
