"""Files from outside: what identifies them, and how missing ones are downloaded."""
