"""GPUs, masks, memory and launchers. Nothing here starts a device."""
