"""Speed and memory of fedtab beside other tools. `make bench` runs it all."""
