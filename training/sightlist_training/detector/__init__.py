"""DPSSD: a single-shot detector with a pyramid of upsampled maps."""
