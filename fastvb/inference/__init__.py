"""Arrays in, arrays out: validates, allocates and calls the driver."""
