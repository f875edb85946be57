"""What the user has said of faces and people, and the history of how they said it."""
