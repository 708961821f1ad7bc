"""Samplers, and the loops that run a rule on them: fused on the CPU, fused on CUDA, or as batched torch."""
