"""Live connections to servers: who gets which, and when each starts and stops."""
