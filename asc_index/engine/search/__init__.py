"""Searching one snapshot."""
