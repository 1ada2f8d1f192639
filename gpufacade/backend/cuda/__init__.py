"""The inner loops on a GPU: launches of the kernels, under the names of their CPU twins."""
