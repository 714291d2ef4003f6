"""Creating and changing task files, and who may."""
