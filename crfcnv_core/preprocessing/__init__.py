"""From parsed tables to profiles, and the corrections that precede calling."""
