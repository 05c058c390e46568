"""Plans the tables and figures of experiments.yaml. `report` writes them."""
