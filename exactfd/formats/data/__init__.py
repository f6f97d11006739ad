"""Points and labels, from tables and arrays. Every command reads them through `points`."""
