"""Trees, messages and lazy modules. Nothing here knows of settings or backends."""
