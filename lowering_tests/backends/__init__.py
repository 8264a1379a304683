"""Backend adapters. Nothing here imports a vendor until its backend is chosen."""
