"""Results as text, HTML and files."""
