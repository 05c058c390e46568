"""BiRefNet, which finds a photograph's foreground."""
