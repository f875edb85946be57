"""Merging, coding, copying and verifying."""
