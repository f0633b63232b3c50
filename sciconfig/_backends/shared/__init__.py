"""Parts that several backends are built from."""
