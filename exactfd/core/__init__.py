"""What every analysis stands on: exact numbers, the network, its passes, modular algebra and budgets."""
