"""What is measured on a labelled facade."""
