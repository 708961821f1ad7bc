"""Reading and writing files, with no knowledge of what is in them."""
