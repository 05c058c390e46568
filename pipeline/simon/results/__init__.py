"""What a run's distances say: its scores, and whether they are more than luck."""
