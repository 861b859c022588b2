"""What blue can work out from what it has seen and done."""
