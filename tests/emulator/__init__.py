"""Run the real kernels and the real launch code on the CPU. Nothing here is shipped."""
