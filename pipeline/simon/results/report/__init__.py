"""What the kinds of table and figure share, and the writers of their files and of the report's page."""
