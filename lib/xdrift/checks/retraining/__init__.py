"""What a retrain did to the reasons, and a retrain that keeps them."""
