"""What the backends share to record a function for the one-pass method."""
