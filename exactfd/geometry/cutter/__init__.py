"""The compiled search that cuts a box into regions by double description: no linear programs, few inputs.

`plan` prepares a network, through `gated` and `root`. `driver` runs the kernel in `search`, which is built on
`cells`, `enclosures` and `pruning` over the arrays of `state`, and `exact` decides what its floats cannot.
"""
