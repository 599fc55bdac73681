"""Shadow models: their plan, their training, and the signals that they give."""
