"""A module for each kind of signal; `signals` says what one defines."""
