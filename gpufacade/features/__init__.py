"""What is measured on a region."""
