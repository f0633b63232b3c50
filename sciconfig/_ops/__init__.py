"""The ops, written once over the primitives of the backend in use. Each is one ``OpDef``."""
