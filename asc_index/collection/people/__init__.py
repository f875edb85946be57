"""Who is in the photos: grouping faces, naming them, and carrying names in and out."""
