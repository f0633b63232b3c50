"""The table of settings, their parsers, and the variables and files that give them."""
