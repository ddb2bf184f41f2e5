"""The lemmas and theorems of Toyota and Fukumizu, proved again for one scenario or for a whole shape."""
