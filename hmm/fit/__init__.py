"""Fitting an HMM: latent variable distillation, then EM."""

__all__: list[str] = []
