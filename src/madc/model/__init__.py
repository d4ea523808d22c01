"""From a model and trial types to a likelihood."""
