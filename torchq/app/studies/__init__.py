"""Studies: several trials that a file in conf/experiment lists, and the panels that are drawn from them."""
