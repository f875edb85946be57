"""Annotations to and from other programs: XMP, JSON and tables."""
