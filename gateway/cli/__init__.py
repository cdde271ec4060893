"""The commands. Each module is imported only when its command runs, so that the quick ones stay quick."""
