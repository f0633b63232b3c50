"""The device and memory grammars, and the cards that exist. Nothing here starts a device."""
