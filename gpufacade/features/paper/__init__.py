"""The paper's 164 features."""
