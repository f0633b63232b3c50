"""The TensorFlow 2 backend."""
