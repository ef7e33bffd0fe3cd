"""Tables of the one model that the report recommends for a data set."""
