"""Reading and writing files, and the wording of what is wrong with them."""
