"""What a trial shows of the state: its choice, and any signals."""
