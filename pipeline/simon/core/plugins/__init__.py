"""Finds, imports and calls the plug-ins that users name as `module:name`."""
