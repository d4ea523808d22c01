"""Files, frames and arrays, turned into labelled counts."""
