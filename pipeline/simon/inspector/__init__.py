"""`simon inspect`: a local web page over what a workspace has built. Each page is a Flask blueprint."""
