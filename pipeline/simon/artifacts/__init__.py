"""What stages store: each artifact's key, record and arrays, and the sources that it is made from."""
