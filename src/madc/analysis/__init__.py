"""Questions that are asked of fits."""
