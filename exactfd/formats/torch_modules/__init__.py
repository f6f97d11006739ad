"""Live PyTorch modules. Each is really run, so its hooks, masks and branches on shapes act as usual.

`recorder` sees each of torch's primitive operators, after torch has resolved modules, functions and methods
into them. `memory` knows what each number in a tensor is, and `operators` has a rule for each primitive.
"""
