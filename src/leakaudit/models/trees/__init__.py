"""What the files of tree models record of their training rows."""
