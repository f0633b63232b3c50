"""The TensorFlow 1 backend: real graph mode."""
