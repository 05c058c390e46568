"""The tools that data sets share, for reading and checking tables, recordings and images."""
