"""Tables that compare the models' scores."""
