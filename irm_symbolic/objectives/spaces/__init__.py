"""The predictors that an objective ranges over, and how each loss finds the best of them."""
