"""From a model and y to a posterior."""
