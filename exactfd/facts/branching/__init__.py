"""Branch and bound on the gates: linear programs in floats suggest multipliers, and integers test them."""
