"""Zero-one loss on a finite X, where a predictor is a labelling and no argument from convexity holds."""
