"""Trainers of the face detector, landmarks and shape model that need no network.

They are those of the presets `lop`, `resnet` and `paper`, and learn from what dlib finds in photos.
"""
