"""Embedders, and the heads that train them."""
