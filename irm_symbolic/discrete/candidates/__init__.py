"""The candidate classes of feature maps. Each finds I_tr, I and the bi-level minimisers in its own way."""
