"""SUM, which predicts where people look in a photograph."""
