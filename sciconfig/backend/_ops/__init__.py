"""The public ops, written once over the primitives of the backend in use.

Importing any module here but ``primitives`` loads the backend.
"""
