"""The `resnet` preset: dlib's face network."""
