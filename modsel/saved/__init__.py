"""What a saved file is made of, whatever it holds: checked JSON, its entries, and the objects that it only names."""
