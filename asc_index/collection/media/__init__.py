"""The files on disk: which there are, what they hold, and the picture at a place in one."""
