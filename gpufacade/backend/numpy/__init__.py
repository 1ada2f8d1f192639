"""The inner loops on the CPU. Their docstrings are the contract for both back ends."""
