"""What a stage works with while it builds an artifact."""
