"""What a model is made of: rows, terms, a family and noise. Nothing here sees y."""
