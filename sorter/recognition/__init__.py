"""Cut-outs in; features, measurements and a decision out."""
