"""A weighted mix of the models of other runs, with weights from summed validation losses."""
