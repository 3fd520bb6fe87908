"""Arguments in, text and files out."""
