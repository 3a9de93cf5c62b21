"""Did the data move? Covariate shift, concept drift and the Wasserstein score."""
