"""A file to typed columns; tables out."""
