"""The settings, and how params.yaml, a method and a table's cell combine into them."""
