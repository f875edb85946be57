"""The tables that record files, photos, faces and people."""
