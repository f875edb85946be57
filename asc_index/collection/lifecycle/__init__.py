"""The states of a face, and every step between them. docs/architecture.md draws them."""
