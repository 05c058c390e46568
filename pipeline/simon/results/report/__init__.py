"""Things for people to look at."""
