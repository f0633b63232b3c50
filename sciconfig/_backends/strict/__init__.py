"""Behind ``sciconfig check``: NumPy, with tensors that report what is not portable."""
