"""Clustering faces into people."""
