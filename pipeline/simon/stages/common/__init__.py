"""What all stages share: their interface, their estimates, and how an artifact is built."""
