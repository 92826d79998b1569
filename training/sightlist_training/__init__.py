"""Train the networks of Ranjan et al. for Sightlist. The runtime never imports this."""
