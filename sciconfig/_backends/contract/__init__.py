"""What a backend gives sciconfig. ``sciconfig.extend`` publishes it."""
